#include "gpu/tune/peaks.h"

#include "gpu/reference/tensors.h"
#include "gpu/runtime/timer.h"
#include "ir/builder.h"
#include "plan/plan.h"

#define SIDE 8192LL
#define MATRIX_BYTES (SIDE * SIDE * 2)
#define COPY_BYTES (3 * MATRIX_BYTES)

typedef struct {
  FbGpu *gpu;
  CUdeviceptr memory; /* twice COPY_BYTES */
  FbCandidate *product;
} Bench;

static gboolean
copy (gpointer data, GError **error)
{
  const Bench *b = data;

  return FB_CUDA (cuMemcpyDtoDAsync (b->memory + COPY_BYTES, b->memory, COPY_BYTES, b->gpu->stream),
                  error);
}

static gboolean
multiply (gpointer data, GError **error)
{
  const Bench *b = data;
  CUdeviceptr matrices[] = { b->memory, b->memory + MATRIX_BYTES, b->memory + 2 * MATRIX_BYTES };

  return b->product->klass->launch (
    b->product, &(FbLaunch){ matrices, matrices + 2, b->memory + COPY_BYTES, b->gpu->stream },
    error);
}

static FbProgram *
product_program (void)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbType type = FB_TYPE (FB_BF16, 1, SIDE, SIDE);
  FbValue *x = fb_input (b, &type, NULL), *w;

  fb_type_set_layout (&type, FB_COL_MAJOR);
  w = fb_input (b, &type, NULL);
  fb_builder_add_result (b, "y", fb_convert (b, fb_matmul (b, x, w, NULL, 0), FB_BF16, FALSE));
  return fb_builder_finish (b, FALSE);
}

static void
measure (FbGpu *gpu, FbCudnn *cudnn)
{
  FB_GPU_LOCK (gpu);
  g_autoptr (FbProgram) program = product_program ();
  g_autoptr (GPtrArray) engines =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  g_autoptr (GBytes) memory = fb_gpu_alloc (gpu, 2 * COPY_BYTES, NULL);
  /* Random data, since the tensor cores run faster on zeros. */
  FbType operands = FB_TYPE (FB_BF16, COPY_BYTES / 2);
  Bench b = { gpu, fb_address (memory) };
  FbTime time;
  int n_timed = 0;

  if (!memory || !fb_gpu_fill (gpu, &(FbFill){ FB_FILL_NORMAL, 0, 1 }, &operands, b.memory, NULL))
    return;
  if (fb_time (gpu, copy, &b, 5, 1e5, &time, NULL))
    gpu->peak_bytes_per_s = 2e6 * COPY_BYTES / time.min;
  fb_cudnn_propose (cudnn, program, program, engines, NULL);
  FB_EACH (FbCandidate, engine, engines) {
    b.product = engine;
    if (n_timed < 2 && engine->klass->build (engine, NULL) && engine->workspace <= COPY_BYTES
        && multiply (&b, NULL) && fb_time (gpu, multiply, &b, 3, 1e5, &time, NULL)) {
      gpu->peak_flops = MAX (gpu->peak_flops, 2e6 * SIDE * SIDE * SIDE / time.min);
      n_timed++;
    }
  }
}

void
fb_measure_peaks (FbGpu *gpu, FbCudnn *cudnn)
{
  g_autoptr (GBytes) saved = fb_cache_get (gpu->cache, "peaks", "");
  double rates[2];

  if (saved && g_bytes_get_size (saved) == sizeof rates) {
    memcpy (rates, g_bytes_get_data (saved, NULL), sizeof rates);
    gpu->peak_flops = rates[0];
    gpu->peak_bytes_per_s = rates[1];
    return;
  }
  measure (gpu, cudnn);
  if (gpu->peak_flops > 0)
    fb_cache_put (gpu->cache, "peaks", "", (double[]){ gpu->peak_flops, gpu->peak_bytes_per_s },
                  sizeof rates);
}
