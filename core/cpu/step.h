/* What the kernels of the host back end work with. */
#pragma once

#include "ir/program.h"
#include "tensor/row.h"

#include <gio/gio.h>

/* One primitive at work. Its tensors have any dtype and strides, so a kernel either reads them run
 * by run or has them staged. */
typedef struct {
  const FbPrim *prim;
  FbDtype compute;
  FbTensor **in, **out; /* NULL where the primitive has none */
  GThreadPool *threads;
  GCancellable *cancellable;
  GError *error;

  /* private */
  GPtrArray *scratch;
  FbTensor **drafts; /* by output slot */
  gint64 claimed, available;
} FbStep;

/* The kernels. They stop early when the run is cancelled or step->error is set. */
void fb_cpu_pointwise (FbStep *step);
void fb_cpu_index (FbStep *step);
void fb_cpu_reduce (FbStep *step);
void fb_cpu_softmax (FbStep *step);
void fb_cpu_norm (FbStep *step);
void fb_cpu_matmul (FbStep *step);
void fb_cpu_grouped_matmul (FbStep *step);
void fb_cpu_grouped_weights (FbStep *step);
void fb_cpu_conv (FbStep *step);
void fb_cpu_conv_weights (FbStep *step);
void fb_cpu_pool (FbStep *step);
void fb_cpu_interpolate (FbStep *step);
void fb_cpu_concat (FbStep *step);
void fb_cpu_gather (FbStep *step);
void fb_cpu_attention (FbStep *step);
void fb_cpu_attention_backward (FbStep *step);
void fb_cpu_gather_elements (FbStep *step);
void fb_cpu_scatter (FbStep *step);
void fb_cpu_sort (FbStep *step);
void fb_cpu_scan (FbStep *step);
void fb_cpu_bitcast (FbStep *step);
void fb_cpu_routing (FbStep *step);

/* Turns the @n scores at @x, which has room for FB_WHOLE_LANES (@n), into probabilities. */
void fb_cpu_softmax_row (FbDtype compute, void *x, gint64 n, double sink, double *max,
                         double *sum_exp);

gboolean fb_step_stopped (const FbStep *step);
/* Copies drafts to the outputs, and frees the scratch memory. */
void fb_step_finish (FbStep *step);

/* Memory. What cannot be had gives FALSE or NULL, and sets step->error. */

/* The host's memory, and how much of it this process could still take. */
gint64 fb_host_memory (gint64 *available);
/* Says that the step is about to allocate @bytes. Linux would promise them, and kill us later. */
gboolean fb_step_claim (FbStep *step, gint64 bytes);
/* These three last as long as the step. */
FbTensor *fb_step_scratch (FbStep *step, const FbType *type);
/* @tensor in @dtype and @layout: itself if it is so already, else a copy. */
const FbTensor *fb_step_stage (FbStep *step, const FbTensor *tensor, FbDtype dtype,
                               FbLayout layout);
/* Where to write output @slot in @dtype and @layout. NULL also if that output is unused. */
FbTensor *fb_step_draft (FbStep *step, int slot, FbDtype dtype, FbLayout layout);

/* Threads. */

GThreadPool *fb_cpu_threads_new (void);
int fb_step_count_threads (const FbStep *step);
typedef void (*FbRangeFunc) (gint64 begin, gint64 end, gpointer data);
/* Covers the items from 0 to @count, each of which touches about @cost elements. */
void fb_step_parallel (FbStep *step, gint64 count, gint64 cost, FbRangeFunc func, gpointer data);
/* @tiles have one shape, and start @offsets elements into the types that they are cut from. */
typedef void (*FbTileFunc) (const FbType *tiles, const gint64 *offsets, gpointer data);
/* Covers up to FB_WALK_TYPES types of one shape, in pieces that are compact in the first. */
void fb_step_tiles (FbStep *step, const FbType *types, int n_types, FbTileFunc func, gpointer data);
/* fb_tensor_assign, on all threads. */
void fb_step_copy (FbStep *step, const FbTensor *to, const FbTensor *from);

/* Elements. */

static inline guint8 *
fb_cpu_at (const FbTensor *tensor, gint64 offset)
{
  return tensor->data + fb_dtype_bytes (tensor->type.dtype, offset);
}

/* @length entries of @axis from @start on. It borrows the memory, and is not to be freed. */
static inline FbTensor
fb_cpu_narrow (FbTensor tensor, int axis, gint64 start, gint64 length)
{
  tensor.data = fb_cpu_at (&tensor, start * tensor.type.strides[axis]);
  tensor.type.shape[axis] = length;
  return tensor;
}

/* Move a run between @tensor and a dense array of @compute. */
void fb_cpu_load (void *to, FbDtype compute, const FbTensor *tensor, gint64 offset, gint64 stride,
                  gint64 count);
void fb_cpu_store (const FbTensor *tensor, gint64 offset, gint64 stride, gint64 count,
                   const void *from, FbDtype compute);

/* A run of any compute dtype. */
typedef union {
  float f32[FB_WALK_RUN];
  double f64[FB_WALK_RUN];
  gint64 i64[FB_WALK_RUN];
} FbRun;
