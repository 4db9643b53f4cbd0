/* Where tensors enter and leave a graph. */
#include "ops/values.h"

#define LAYOUTS FB_CHOICES ("row_major", "col_major", "channels_last")
#define STRIDES_ATTR                                                                               \
  {                                                                                                \
    "strides", FB_ATTR_WHOLES, "In elements, in place of a layout. They may leave gaps.",          \
      .unset = "the layout's", .shown = TRUE                                                       \
  }

static gboolean
check_strides (FbCall *call, const FbType *type)
{
  const char *shown = fb_keep (call, fb_json_excerpt (fb_arg (call, "strides")->json));
  int order[FB_MAX_RANK];
  __int128 span = 1;

  fb_type_axis_order (type, order);
  for (int i = type->rank - 1; i >= 0; i--) {
    gint64 extent = type->shape[order[i]], stride = type->strides[order[i]];

    if (stride < 1)
      return fb_refuse_attr (call, "strides",
                             "To repeat an axis, give it the extent 1: it broadcasts.",
                             "the strides are %s, but must be positive.", shown);
    if (extent > 1 && stride < span)
      return fb_refuse_attr (
        call, "strides",
        fb_say (call, "Axis %d needs a stride of at least %" PRId64 ".", order[i], (gint64)span),
        "the strides %s make elements of %s overlap.", shown, fb_say_shape (call, type));
    span += (__int128)(extent - 1) * stride;
    if (span > FB_MAX_ELEMENTS)
      return fb_refuse_attr (call, "strides", "Leave smaller gaps.",
                             "the strides %s spread %s over more than 2^40 elements.", shown,
                             fb_say_shape (call, type));
  }
  return TRUE;
}

/* Leaves @type alone if neither a layout nor strides are written. */
static gboolean
read_placement (FbCall *call, FbType *type)
{
  const FbArg *layout = fb_arg (call, "layout"), *strides = fb_arg (call, "strides");

  if (layout->written && strides->written)
    return fb_refuse_attr (call, "strides", "Remove one of them.",
                           "both layout and strides are set.")
           || fb_offer_attr (call, "strides", NULL) || fb_offer_attr (call, "layout", NULL);
  if (layout->whole == FB_CHANNELS_LAST && type->rank < 3)
    return fb_refuse_attr (call, "layout", "Use row_major.",
                           "channels_last needs 3 axes or more, but the shape is %s.",
                           fb_say_shape (call, type))
           || fb_offer_attr (call, "layout", NULL);
  if (layout->written)
    fb_type_set_layout (type, layout->whole);
  if (!strides->written)
    return TRUE;
  if (strides->count != type->rank)
    return fb_refuse_attr (call, "strides", "Write one for each axis.",
                           "there are %d strides for the shape %s.", strides->count,
                           fb_say_shape (call, type))
           || fb_offer_attr (call, "strides", NULL);
  for (int i = 0; i < type->rank; i++)
    type->strides[i] = strides->list[i].num;
  return check_strides (call, type);
}

static gboolean
input_infer (FbCall *call)
{
  const FbArg *shape = fb_arg (call, "shape");
  FbType y = { fb_arg (call, "dtype")->whole, shape->written ? MAX (shape->count, 1) : 0, { 1 } };

  for (int i = 0; i < shape->count; i++)
    y.shape[i] = shape->list[i].num;
  for (int i = 0; i < y.rank; i++)
    if (y.shape[i] < 1)
      return fb_refuse_attr (call, "shape", "Make every extent 1 or more.",
                             "the shape is %s, with an extent of %" PRId64 ".",
                             fb_say_shape (call, &y), y.shape[i]);
  if (!fb_need_size (call, "the input", &y) || !fb_fill_read (call, &y, NULL))
    return FALSE;
  if (y.rank == 0)
    return fb_refuse_attr (call, "shape", "Give it one, such as [64, 64], or fill it from a file.",
                           "input needs the attribute shape.")
           || fb_offer_attr (call, "shape", fb_json_ints ((gint64[]){ 64, 64 }, 2));
  return fb_give (call, 0, &y) && read_placement (call, &call->out[0].type);
}

static void
input_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  g_auto (FbFill) fill = { 0 };

  if (!fb_fill_read (call, &call->out[0].type, &fill))
    return;
  *out = fb_input (b, &call->out[0].type, &fill);
  (*out)->prim->is_weight = fb_arg (call, "weight")->whole != 0;
}

const FbOp fb_op_input = {
  .name = "input",
  .category = "Inputs and outputs",
  .summary = "A tensor that the graph reads: random, written out, or from a file.",
  .help = "A layout changes the strides, never the shape. With a file, the shape and the dtype "
          "default to the file's.",
  .keywords = "tensor placeholder parameter weight random randn load npy safetensors image",
  .inputs = FB_NO_PORTS,
  .outputs = FB_PORTS ({ "y", "The tensor." }),
  .attrs = FB_ATTRS (
    { "dtype", FB_ATTR_DTYPE, "The type of its elements.", "\"f32\"" },
    { "shape", FB_ATTR_WHOLES, "1 to 8 extents.", .unset = "the file's", .shown = TRUE },
    { "layout", FB_ATTR_CHOICE, "Which axis is fastest: the last, the one before it, or axis 1.",
      "\"row_major\"", .shown = TRUE, .choices = LAYOUTS },
    STRIDES_ATTR,
    { "fill", FB_ATTR_FILL, "Where its values come from.", .unset = "random", .shown = TRUE },
    { "weight", FB_ATTR_FLAG,
      "It does not change between runs, so what is computed from weights alone is prepared once.",
      "false" }),
  .starter = "{\"shape\": [64, 64]}",
  .infer = input_infer,
  .expand = input_expand,
};

static gboolean
constant_infer (FbCall *call)
{
  JsonNode *json = fb_arg (call, "value")->json;
  FbOperand *y = &call->out[0];

  if (!fb_values_measure (call, "value", json, &y->type))
    return FALSE;
  if (fb_type_count (&y->type) > 1 || fb_arg (call, "dtype")->written)
    return TRUE;

  g_autoptr (FbTensor) value = fb_values_load (call, json, &y->type);
  if (!value)
    return FALSE;
  y->scalar = fb_dtype_kind (y->type.dtype);
  y->real = fb_tensor_get (value, 0);
  return TRUE;
}

static void
constant_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  JsonNode *json = fb_arg (call, "value")->json;
  const FbType *y = &call->out[0].type;
  g_auto (FbFill) fill = { FB_FILL_VALUES };
  FbType written;

  fb_values_measure (call, "value", json, &written);
  fill.values = fb_values_load (call, json, &written);
  if (!fill.values)
    return;
  if (fb_type_count (y) > 1) {
    *out = fb_input (b, y, &fill);
    return;
  }
  *out = written.dtype == FB_F32 ? fb_real (b, y->dtype, fb_tensor_get (fill.values, 0))
                                 : fb_whole (b, y->dtype, fb_tensor_get_int (fill.values, 0));
  (*out)->type = *y;
}

const FbOp fb_op_constant = {
  .name = "constant",
  .category = "Inputs and outputs",
  .summary = "A number, or a small tensor written out.",
  .help = "One value without a dtype behaves like a number in Python: multiplying bf16 by 0.5 "
          "gives bf16. An expression counts as a float.",
  .keywords = "scalar number literal value",
  .inputs = FB_NO_PORTS,
  .outputs = FB_PORTS ({ "y", "The value; a single number has the shape [1]." }),
  .attrs = FB_ATTRS (
    { "value", FB_ATTR_VALUES, "A number or nested lists.", .required = TRUE, .shown = TRUE },
    { "dtype", FB_ATTR_DTYPE, "The type of its elements.",
      .unset = "f32, i32 or bool, as the value is written", .shown = TRUE }),
  .starter = "{\"value\": 1.0}",
  .infer = constant_infer,
  .expand = constant_expand,
};

static gboolean
output_infer (FbCall *call)
{
  if (fb_arg (call, "updates")->written && call->node->prefix && *call->node->prefix)
    return fb_refuse_attr (
             call, "updates", "Put it on an output at the top level, with the input's path.",
             "inside a block an output is a port, not a result, so it updates nothing.")
           || fb_offer_attr (call, "updates", NULL);
  call->out[0].type = *fb_in (call, 0);
  if (fb_type_repeats (fb_in (call, 0)))
    fb_type_follow (&call->out[0].type, fb_in (call, 0));
  return read_placement (call, &call->out[0].type);
}

static void
output_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_arrange (b, in[0], &call->out[0].type);
}

const FbOp fb_op_output = {
  .name = "output",
  .category = "Inputs and outputs",
  .summary = "A result of the graph, under this node's id.",
  .help = "A graph without one shows every first output that nothing reads.",
  .keywords = "result sink save return",
  .inputs = FB_PORTS ({ "x", "The tensor to keep." }),
  .outputs = FB_NO_PORTS,
  .attrs = FB_ATTRS ({ "layout", FB_ATTR_CHOICE, "How the result lies in memory.",
                       .unset = "as it comes", .shown = TRUE, .choices = LAYOUTS },
                     STRIDES_ATTR,
                     { "updates", FB_ATTR_TEXT,
                       "The id or path of the input whose next value this is, such as a KV cache. "
                       "Each run still starts from that input's fill.",
                       .unset = "none", .shown = TRUE }),
  .takes_storage = TRUE,
  .infer = output_infer,
  .expand = output_expand,
};

static gboolean
argument_infer (FbCall *call)
{
  return fb_refuse (call, "Use an input here.", "an argument can only stand inside a block.");
}

const FbOp fb_op_argument = {
  .name = "argument",
  .category = "Inputs and outputs",
  .summary = "Inside a block: an input port of its instances, under this node's id.",
  .help = "It takes any type. A weight that all instances share is an argument too.",
  .keywords = "port parameter group",
  .inputs = FB_NO_PORTS,
  .outputs = FB_PORTS ({ "y", "What is wired to the port." }),
  .attrs = (const FbAttr[]){ { NULL } },
  .infer = argument_infer,
};

static gboolean
block_infer (FbCall *call)
{
  return fb_need_at_least (call, "repeat", 1) && fb_need_at_least (call, "first", 0);
}

const FbOp fb_op_block = {
  .name = "block",
  .category = "Inputs and outputs",
  .summary = "An instance of a block that the file defines, once or repeated.",
  .help = "Its input ports are the definition's argument nodes, and its output ports the "
          "definition's output nodes. Each instance, and each pass, has inputs of its own.",
  .keywords = "group subgraph module function layer repeat loop instance",
  .inputs = FB_NO_PORTS,
  .outputs = FB_NO_PORTS,
  .attrs = FB_ATTRS (
    { "block", FB_ATTR_TEXT, "The name of the definition.", .required = TRUE },
    { "repeat", FB_ATTR_WHOLE, "That many passes in a row, each with its number in its path.",
      .unset = "one, without a number", .shown = TRUE },
    { "first", FB_ATTR_WHOLE, "The number of the first pass.", "0", .shown = TRUE },
    { "carry", FB_ATTR_PORTS,
      "For each carried argument, the output that feeds it in the next pass.",
      .unset = "the first output feeds the first argument", .shown = TRUE },
    { "dims", FB_ATTR_DIMS, "Dimensions for this instance, worked out where it stands.",
      .unset = "the definition's", .shown = TRUE }),
  .starter = "{\"block\": \"block\"}",
  .infer = block_infer,
};

FbDiagnostic *
fb_op_read_instance (const FbOpNode *node, gint64 *passes, gint64 *first)
{
  FbCall call = { .node = node };

  if (fb_args_read (&call, fb_op_block.attrs, node->attrs, fb_op_block.name, NULL, call.args)
      && block_infer (&call)) {
    *passes = fb_arg (&call, "repeat")->whole;
    *first = fb_arg (&call, "first")->whole;
  }
  g_clear_pointer (&call.texts, g_ptr_array_unref);
  return call.problem;
}
