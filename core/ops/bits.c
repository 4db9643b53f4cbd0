/* Ops on the bits of their operands. */
#include "ops/pointwise.h"

static gboolean
bits_infer (FbCall *call)
{
  for (int slot = 0; slot < 2; slot++)
    if (fb_dtype_is_float (fb_in (call, slot)->dtype))
      return fb_refuse_input (call, slot, "Cast it for its value, or bitcast it for its bits.",
                              "%s is %s, but must be an integer or bool.", fb_say_port (call, slot),
                              fb_dtype_name (fb_in (call, slot)->dtype))
             || fb_offer_insert (call, slot, "cast", "dtype", fb_json_string ("i32"));
  return fb_pointwise_infer (call);
}

#define BITWISE(op, FN, ...)                                                                       \
  FB_ELEMENTWISE (op, FN, bits_infer, fb_pointwise_expand, fb_ports_ab, "Logic", __VA_ARGS__)

BITWISE (bit_and, BIT_AND, "The bits that two integers share.", "y = a & b",
         .keywords = "& bitwise_and mask");
BITWISE (bit_or, BIT_OR, "The bits that either of two integers has.", "y = a | b",
         .keywords = "| bitwise_or");
BITWISE (bit_xor, BIT_XOR, "The bits in which two integers differ.", "y = a ^ b",
         .keywords = "^ bitwise_xor logical_xor");
BITWISE (shift_left, SHIFT_LEFT, "Moves an integer's bits up.", "y = a << b",
         .help = "A negative b, or one past the last bit, gives 0.",
         .keywords = "<< bitwise_left_shift lshift BitShift");
BITWISE (shift_right, SHIFT_RIGHT, "Moves an integer's bits down, and keeps its sign.",
         "y = a >> b", .help = "A negative b, or one past the last bit, leaves only the sign.",
         .keywords = ">> bitwise_right_shift rshift BitShift unpack");

static gboolean
bitcast_infer (FbCall *call)
{
  FbType y = *fb_in (call, 0);
  gint64 *last = &y.shape[y.rank - 1], bits = *last * fb_dtype_bits (y.dtype);

  y.dtype = fb_arg (call, "dtype")->whole;
  if (y.dtype == FB_BOOL)
    return fb_refuse_attr (call, "dtype", "Bitcast to u8, and cast that.",
                           "dtype is bool, which holds only the bytes 0 and 1.");

  int width = fb_dtype_bits (y.dtype);
  g_assert (width > 0);
  if (bits % width != 0)
    return fb_refuse_attr (call, "dtype", "Pad or slice the last axis.",
                           "%s, whose rows of %" PRId64 " bits hold no whole number of %s.",
                           fb_say_input (call, 0), bits, fb_dtype_name (y.dtype));
  *last = bits / width;
  return fb_give (call, 0, &y);
}

static void
bitcast_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_bitcast (b, in[0], &call->out[0].type);
}

const FbOp fb_op_bitcast = {
  .name = "bitcast",
  .category = "Shape and type",
  .summary = "Reads the same bits as another dtype.",
  .help = "The last axis grows or shrinks to fit, and the low bits come first: i32 [4, 2] gives u8 "
          "[4, 8].",
  .keywords = "view reinterpret unpack pack",
  .inputs = fb_ports_x,
  .outputs = FB_PORTS ({ "y", "A row-major copy." }),
  .attrs =
    FB_ATTRS ({ "dtype", FB_ATTR_DTYPE, "The dtype of y.", .required = TRUE, .shown = TRUE }),
  .starter = "{\"dtype\": \"u8\"}",
  .may_lack_gradient = TRUE,
  .takes_storage = TRUE,
  .infer = bitcast_infer,
  .expand = bitcast_expand,
};
