/* Writes primitives as ONNX's operators. A string that is passed or returned names an ONNX value.
 * Every shape is fixed, so that no runtime has to allocate by the data. */
#pragma once

#include "interop/onnx-writer/draft.h"
#include "ir/program.h"

/* One value of the program. */
typedef struct {
  const char *forms[FB_N_DTYPES]; /* as each dtype that has been asked for */
  FbDtype held;                   /* a form that has its exact values */
} FbOnnxForms;

typedef struct {
  FbOnnxDraft *draft;
  FbOnnxForms *values; /* by id */
  const FbPrim *prim;  /* that is being written */
} FbOnnxWriter;

#define FB_ONNX_LIST(Type, ...)                                                                    \
  ((Type[]){ __VA_ARGS__ }), (sizeof ((Type[]){ __VA_ARGS__ }) / sizeof (Type))
/* The first output of a new node. */
#define EMIT(w, op, ...) fb_onnx_emit (w, op, (const char *[]){ __VA_ARGS__, NULL })
/* A constant list of i64. */
#define INTS(w, ...) fb_onnx_emit_list (w, FB_ONNX_LIST (gint64, __VA_ARGS__))
#define RESHAPE(w, x, ...) EMIT (w, "Reshape", x, INTS (w, __VA_ARGS__))
/* A constant number, in the primitive's arithmetic and as i64. */
#define NUMBER(w, value) fb_onnx_emit_number (w, (w)->prim->compute, value)
#define WHOLE(w, value) fb_onnx_emit_whole (w, value)

/* @inputs ends in NULL. */
const char *fb_onnx_emit (FbOnnxWriter *w, const char *op, const char *const *inputs);
/* These give the latest node an attribute, and return @y, which is that node's output. */
const char *fb_onnx_with (FbOnnxWriter *w, const char *y, const char *attribute, gint64 value);
const char *fb_onnx_with_real (FbOnnxWriter *w, const char *y, const char *attribute, double value);

const char *fb_onnx_emit_number (FbOnnxWriter *w, FbDtype dtype, double value);
const char *fb_onnx_emit_whole (FbOnnxWriter *w, gint64 value);
const char *fb_onnx_emit_list (FbOnnxWriter *w, const gint64 *values, gint64 count);
/* By the rules of tensor/scalar.h. */
const char *fb_onnx_emit_cast (FbOnnxWriter *w, const char *x, FbDtype from, FbDtype to);
/* 0 to @count - 1 as i64, along @axis of @rank axes. */
const char *fb_onnx_emit_positions (FbOnnxWriter *w, gint64 count, int axis, int rank);
const char *fb_onnx_emit_gather (FbOnnxWriter *w, const char *x, const char *indices, int axis);
const char *fb_onnx_emit_transpose (FbOnnxWriter *w, const char *x, const gint64 *perm, int rank);
const char *fb_onnx_emit_clamp (FbOnnxWriter *w, const char *x, gint64 low, gint64 high);
/* @x with each of the @extent entries along @axis repeated, so that it broadcasts to @wanted. */
const char *fb_onnx_emit_repeat (FbOnnxWriter *w, const char *x, int axis, gint64 extent,
                                 gint64 wanted);
/* How many cells in each row of the bool matrix @truths are true. */
const char *fb_onnx_emit_count (FbOnnxWriter *w, const char *truths);
/* For each of @count positions, the last entry of the ascending @starts that is not past it. */
const char *fb_onnx_emit_segments (FbOnnxWriter *w, const char *starts, gint64 count);
/* Keys that order as @x does when NaN is the largest, which ONNX leaves open. */
const char *fb_onnx_emit_sort_keys (FbOnnxWriter *w, const char *x);
/* Fills @outputs with y, stats, max and sum_exp. @sink may be NULL. Unless @may_hide, no row of @x
 * is all -inf. */
void fb_onnx_emit_softmax (FbOnnxWriter *w, const char *x, const char *sink, int axis,
                           gboolean may_hide, const char **outputs);

const char *fb_onnx_value_as (FbOnnxWriter *w, const FbValue *value, FbDtype dtype);
/* NULL if it is absent. */
const char *fb_onnx_operand_as (FbOnnxWriter *w, int slot, FbDtype dtype);
/* In the primitive's arithmetic. */
const char *fb_onnx_operand (FbOnnxWriter *w, int slot);
/* Makes @y, of @dtype, the output in @slot, if that is in use. */
void fb_onnx_give (FbOnnxWriter *w, int slot, const char *y, FbDtype dtype);
/* For primitives that only move cells: an operand with the values of the output's dtype, in a dtype
 * that runtimes can move; and the output, made of such operands. */
const char *fb_onnx_operand_to_move (FbOnnxWriter *w, int slot);
void fb_onnx_give_moved (FbOnnxWriter *w, const char *y);

void fb_onnx_write_pointwise (FbOnnxWriter *w);
void fb_onnx_write_reduce (FbOnnxWriter *w);
void fb_onnx_write_softmax (FbOnnxWriter *w);
void fb_onnx_write_norm (FbOnnxWriter *w);
void fb_onnx_write_matmul (FbOnnxWriter *w);
void fb_onnx_write_grouped_matmul (FbOnnxWriter *w);
void fb_onnx_write_grouped_weights (FbOnnxWriter *w);
void fb_onnx_write_attention (FbOnnxWriter *w);
gboolean fb_onnx_write_conv (FbOnnxWriter *w, GError **error);
void fb_onnx_write_pool (FbOnnxWriter *w);
void fb_onnx_write_interpolate (FbOnnxWriter *w);
void fb_onnx_write_view (FbOnnxWriter *w);
void fb_onnx_write_index (FbOnnxWriter *w);
void fb_onnx_write_concat (FbOnnxWriter *w);
void fb_onnx_write_gather (FbOnnxWriter *w);
void fb_onnx_write_scatter (FbOnnxWriter *w);
void fb_onnx_write_sort (FbOnnxWriter *w);
void fb_onnx_write_scan (FbOnnxWriter *w);
void fb_onnx_write_routing (FbOnnxWriter *w);

/* The dtype in which a product takes its first two operands: f16 as it is, which runtimes sum in
 * f32 as we do, and else the primitive's arithmetic. */
FbDtype fb_onnx_product_dtype (const FbPrim *prim);
