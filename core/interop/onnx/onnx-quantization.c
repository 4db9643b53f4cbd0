/* Rules for narrow values with scales. */
#include "interop/onnx/private.h"

/* Lays a scale or a zero point out against x: one for all, one along an axis, or one for each
 * block. */
static void
spread (FbForeignOp *op, const char *name)
{
  FbSym *parameter = fb_foreign_find (op, name);
  gint64 block = fb_foreign_int (op, "block_size", 0), axis = fb_foreign_int (op, "axis", 1);

  if (!parameter)
    return;
  if (fb_sym_count (parameter) == 1)
    parameter = fb_sym_reshape (parameter, fb_shape_new (op->model, 0, NULL));
  else if (block > 0)
    parameter =
      fb_sym_narrow (fb_sym_repeat (parameter, axis, fb_model_size (op->model, block), TRUE), axis,
                     op->model->zero, op->x->shape.at[fb_onnx_get_axis (op, 1)], 1);
  else
    parameter = fb_sym_along (parameter, fb_onnx_get_axis (op, 1), op->x->shape.rank);
  fb_foreign_set (op, (FbForeignArg){ name, parameter });
}

/* Our own op, which a product can read in its loads. @zero is optional. */
static FbSym *
dequantize_blocks (FbSym *x, FbSym *scale, FbSym *zero, int axis, gint64 cells, FbDtype dtype)
{
  gint64 block[FB_MAX_RANK] = { cells, 1, 1, 1, 1, 1, 1, 1 };
  JsonObject *attrs = fb_json_object ("block", fb_json_ints (block, MAX (x->shape.rank - axis, 1)),
                                      "dtype", fb_json_string (fb_dtype_name (dtype)), NULL);

  return fb_sym_make ("dequantize", x->shape, attrs, "x", x, "scale", scale, "zero_point", zero,
                      NULL);
}

static void
dequantize (FbForeignOp *op)
{
  FbSym *scale = fb_foreign_term (op, "scale");
  FbDtype dtype = fb_onnx_get_dtype (op, "output_dtype", scale->dtype);
  gint64 cells = fb_foreign_int (op, "block_size", 0);

  if (cells > 0 && fb_sym_count (scale) > 1) {
    fb_foreign_give (op, dequantize_blocks (op->x, scale, fb_foreign_find (op, "zero"),
                                            fb_onnx_get_axis (op, 1), cells, dtype));
    return;
  }
  spread (op, "scale");
  spread (op, "zero");
  fb_foreign_give (
    op, fb_sym_cast (fb_foreign_compute (op, "(wide(x) - wide(zero?0)) * scale"), dtype));
}

/* The first @length entries of each of the @rows of @x. Bytes hold entries of @dtype. */
static FbSym *
unpack_rows (FbSym *x, const FbSymInt *rows, const FbSymInt *length, FbDtype dtype)
{
  FbModel *model = x->model;

  x = fb_sym_reshape (x, FB_SHAPE (model, rows, fb_model_size (model, -1)));
  if (x->dtype == FB_U8 && dtype != FB_U8)
    x = fb_sym_make ("bitcast", FB_SHAPE (model, rows, fb_symint_times (x->shape.at[1], 2)),
                     fb_json_object ("dtype", fb_json_string (fb_dtype_name (dtype)), NULL), "x", x,
                     NULL);
  return fb_sym_narrow (x, 1, model->zero, length, 1);
}

/* ONNX Runtime's product with weights [N, K] that are quantised in blocks along K. */
static void
multiply_by_blocks (FbForeignOp *op)
{
  FbModel *model = op->model;
  gint64 bits = fb_foreign_int (op, "bits", 4), cells = fb_foreign_int (op, "block_size", 0);
  gint64 depth = fb_foreign_int (op, "K", 0), columns = fb_foreign_int (op, "N", 0);
  FbSym *zero = fb_foreign_find (op, "zero");
  FbDtype dtype = bits == 4 ? FB_U4 : FB_U8;

  /* It only permits less precise arithmetic. */
  fb_foreign_ignore (op, "accuracy_level");
  if (bits != 4 && bits != 8) {
    fb_model_refuse (model, "its weights have neither 4 nor 8 bits");
    return;
  }
  if (cells < 1 || depth < 1 || columns < 1) {
    fb_model_refuse (model, "its K, N and block_size are not all positive");
    return;
  }

  const FbSymInt *n = fb_model_size (model, columns),
                 *blocks = fb_model_size (model, (depth - 1) / cells + 1);
  FbSym *weight = dequantize_blocks (
    unpack_rows (fb_foreign_term (op, "b"), n, fb_model_size (model, depth), dtype),
    unpack_rows (fb_foreign_term (op, "scale"), n, blocks, dtype),
    zero ? unpack_rows (zero, n, blocks, dtype) : fb_sym_whole (model, 1 << (bits - 1)), 1, cells,
    op->x->dtype);
  fb_foreign_give (op, fb_sym_linear (op->x, weight, fb_foreign_find (op, "bias")));
}

static void
quantize (FbForeignOp *op)
{
  FbSym *zero = fb_foreign_find (op, "zero");
  FbDtype dtype = fb_onnx_get_dtype (op, "output_dtype", zero ? zero->dtype : FB_U8);

  if ((zero && zero->kind == FB_SYM_FOREIGN)
      || (!fb_foreign_int (op, "saturate", 1) && fb_dtype_is_fp8 (dtype)))
    fb_model_refuse (op->model, "it gives a dtype that Fuseboard lacks, or does not saturate");
  spread (op, "scale");
  spread (op, "zero");
  /* A cast to an integer saturates. */
  fb_foreign_give (op, fb_sym_cast (fb_foreign_compute (op, fb_dtype_is_float (dtype)
                                                              ? "x / scale + wide(zero?0)"
                                                              : "round(x / scale) + wide(zero?0)"),
                                    dtype));
}

static void
quantize_dynamically (FbForeignOp *op)
{
  FbSym *x = op->x;

  fb_foreign_set (op, (FbForeignArg){ "least", fb_sym_reduce (x, "min", FB_ALL_AXES (x), FALSE) });
  fb_foreign_set (op, (FbForeignArg){ "most", fb_sym_reduce (x, "max", FB_ALL_AXES (x), FALSE) });
  fb_foreign_set (
    op, (FbForeignArg){ "scale", fb_foreign_compute (op, "(max(most, 0) - min(least, 0)) / 255") });
  fb_foreign_set (
    op, (FbForeignArg){
          "zero", fb_sym_cast (fb_foreign_compute (op, "round(-min(least, 0) / scale)"), FB_U8) });
  fb_foreign_give (op, fb_sym_cast (fb_foreign_compute (op, "round(x / scale) + zero"), FB_U8));
  fb_foreign_give (op, fb_foreign_term (op, "scale"));
  fb_foreign_give (op, fb_foreign_term (op, "zero"));
}

const FbForeignRule fb_onnx_quantization[] = {
  { "DequantizeLinear", dequantize, NULL, "x scale zero" },
  { "QuantizeLinear", quantize, NULL, "x scale zero" },
  { "DynamicQuantizeLinear", quantize_dynamically },
  { "com.microsoft.MatMulNBits", multiply_by_blocks, NULL, "x b scale zero g_idx bias" },
  { NULL },
};
