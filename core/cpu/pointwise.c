#include "cpu/step.h"
#include "cpu/vector-math.h"

/* With the function a constant in each case, the switch inside fb_apply folds away. */
#define CASE(NAME, name, arity, ...)                                                               \
  case FB_FN_##NAME:                                                                               \
    for (gint64 i = 0; i < count; i++)                                                             \
      a[i] = APPLY (FB_FN_##NAME, a[i], (arity) > 1 ? b[i] : 0, (arity) > 2 ? c[i] : 0, p, q);     \
    break;

FB_VECTORISED static void
apply_f32 (FbFunction fn, float *restrict a, const float *b, const float *c, gint64 count, float p,
           float q)
{
#define APPLY fb_apply_f32
  switch (fn) {
    FB_FUNCTIONS (CASE)
  }
#undef APPLY
}

FB_VECTORISED static void
apply_f64 (FbFunction fn, double *restrict a, const double *b, const double *c, gint64 count,
           double p, double q)
{
#define APPLY fb_apply_f64
  switch (fn) {
    FB_FUNCTIONS (CASE)
  }
#undef APPLY
}

static void
apply_i64 (FbFunction fn, gint64 *restrict a, const gint64 *b, const gint64 *c, gint64 count,
           double p, double q)
{
#define APPLY fb_apply_i64
  switch (fn) {
    FB_FUNCTIONS (CASE)
  }
#undef APPLY
}

/* Through the compute dtype, 0.5 might count as false. */
static void
load_condition (void *run, FbDtype compute, const FbTensor *tensor, gint64 offset, gint64 stride,
                gint64 count)
{
  guint8 truths[FB_WALK_RUN];

  fb_tensor_read (tensor, offset, stride, count, run);
  fb_row_store_f64 (truths, run, 0, 1, count, FB_BOOL);
  fb_cpu_load (run, compute, &(FbTensor){ { FB_BOOL }, truths }, 0, 1, count);
}

static void
apply_tile (const FbType *tiles, const gint64 *offsets, gpointer data)
{
  const FbStep *step = data;
  FbFunction fn = step->prim->params.pointwise.fn;
  double p = step->prim->params.pointwise.p, q = step->prim->params.pointwise.q;
  int arity = fb_function_arity (fn), size = fb_dtype_size (step->compute);
  FbRun runs[3];

  for (FbWalk walk = fb_walk (tiles, 1 + arity); fb_walk_next (&walk);) {
    gint64 count = walk.count, padded = FB_WHOLE_LANES (count);

    for (int i = 0; i < arity; i++) {
      gboolean tested = fn == FB_FN_SELECT && i == 0 && step->in[i]->type.dtype != FB_BOOL;

      (tested ? load_condition : fb_cpu_load) (&runs[i], step->compute, step->in[i],
                                               offsets[1 + i] + walk.offset[1 + i],
                                               walk.stride[1 + i], count);
      /* No back end may skip the rounding of an integer to f32, so the reference does not. */
      if (step->compute != step->prim->compute && !fb_dtype_is_float (step->in[i]->type.dtype))
        for (gint64 j = 0; j < count; j++)
          runs[i].f64[j] = (float)runs[i].f64[j];
      memset ((guint8 *)&runs[i] + count * size, 0, (padded - count) * size);
    }
    if (step->compute == FB_F32)
      apply_f32 (fn, runs[0].f32, runs[1].f32, runs[2].f32, padded, (float)p, (float)q);
    else if (step->compute == FB_F64)
      apply_f64 (fn, runs[0].f64, runs[1].f64, runs[2].f64, padded, p, q);
    else
      apply_i64 (fn, runs[0].i64, runs[1].i64, runs[2].i64, padded, p, q);
    fb_cpu_store (step->out[0], offsets[0] + walk.offset[0], walk.stride[0], count, runs,
                  step->compute);
  }
}

void
fb_cpu_pointwise (FbStep *step)
{
  FbFunction fn = step->prim->params.pointwise.fn;
  FbType types[FB_WALK_TYPES] = { step->out[0]->type };
  int arity = fb_function_arity (fn);

  for (int i = 0; i < arity; i++)
    types[1 + i] = fb_type_stretch (&step->in[i]->type, types);
  if (fn == FB_FN_IDENTITY)
    fb_step_copy (step, step->out[0], &(FbTensor){ types[1], step->in[0]->data });
  else
    fb_step_tiles (step, types, 1 + arity, apply_tile, step);
}

static void
count_tile (const FbType *tiles, const gint64 *offsets, gpointer data)
{
  const FbStep *step = data;
  FbRun run;

  for (FbWalk walk = fb_walk (tiles, 2); fb_walk_next (&walk);) {
    for (gint64 i = 0; i < walk.count; i++)
      run.i64[i] = offsets[1] + walk.offset[1] + i * walk.stride[1];
    fb_cpu_store (step->out[0], offsets[0] + walk.offset[0], walk.stride[0], walk.count, &run,
                  FB_I64);
  }
}

/* An element's position along the axis is its offset in a type whose one stride is that axis's. */
void
fb_cpu_index (FbStep *step)
{
  FbType types[] = { step->out[0]->type, step->out[0]->type };

  for (int axis = 0; axis < types[1].rank; axis++)
    types[1].strides[axis] = axis == step->prim->params.axis;
  fb_step_tiles (step, types, 2, count_tile, step);
}
