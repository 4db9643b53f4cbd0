#include "gpu/tune/peaks.h"

#include "base/json.h"
#include "gpu/reference/tensors.h"
#include "gpu/runtime/timer.h"
#include "tensor/scalar.h"

#include <cublasLt.h>

#define LARGEST_SIDE 8192
#define MATRIX_BYTES (4LL * LARGEST_SIDE * LARGEST_SIDE)
#define COPY_BYTES (384LL << 20)
#define WORKSPACE_BYTES (32 << 20)
/* A product that takes this long is at the card's rate. */
#define LONG_ENOUGH_US 1000

typedef struct {
  FbDtype dtype;
  cudaDataType operands, result, scale;
  cublasComputeType_t compute;
  int oldest_arch, first_side;
} Arithmetic;

static const Arithmetic arithmetics[FB_N_RATES] = {
  [FB_RATE_F64] = { FB_F64, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 0, 1024 },
  [FB_RATE_F32] = { FB_F32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 0, 4096 },
  [FB_RATE_TF32] = { FB_F32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 80,
                     4096 },
  [FB_RATE_F16] = { FB_F16, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 0, 4096 },
  [FB_RATE_BF16] = { FB_BF16, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 80, 4096 },
  [FB_RATE_FP8] = { FB_F8E4M3, CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 89,
                    8192 },
  [FB_RATE_I8] = { FB_I8, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 0, 8192 },
};

typedef struct {
  FbGpu *gpu;
  CUdeviceptr memory; /* three matrices, and the workspace */
  cublasLtHandle_t handle;
} Bench;

typedef struct {
  const Bench *bench;
  const Arithmetic *arithmetic;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t operands, result;
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t pick;
} Product;

static void
product_clear (Product *p)
{
  g_clear_pointer (&p->operation, cublasLtMatmulDescDestroy);
  g_clear_pointer (&p->operands, cublasLtMatrixLayoutDestroy);
  g_clear_pointer (&p->result, cublasLtMatrixLayoutDestroy);
  g_clear_pointer (&p->preference, cublasLtMatmulPreferenceDestroy);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Product, product_clear)

/* Both operands are contiguous along K, which every kind of tensor core takes. */
static gboolean
product_init (Product *p, int side)
{
  const Arithmetic *a = p->arithmetic;
  gint32 transposed = CUBLAS_OP_T;
  gint8 is_fast = (gint8)fb_dtype_is_fp8 (a->dtype);
  guint64 workspace = WORKSPACE_BYTES;
  int count = 0;

  return !cublasLtMatmulDescCreate (&p->operation, a->compute, a->scale)
         && !cublasLtMatmulDescSetAttribute (p->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                             sizeof transposed)
         && !cublasLtMatmulDescSetAttribute (p->operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM,
                                             &is_fast, sizeof is_fast)
         && !cublasLtMatrixLayoutCreate (&p->operands, a->operands, side, side, side)
         && !cublasLtMatrixLayoutCreate (&p->result, a->result, side, side, side)
         && !cublasLtMatmulPreferenceCreate (&p->preference)
         && !cublasLtMatmulPreferenceSetAttribute (
           p->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace)
         && !cublasLtMatmulAlgoGetHeuristic (p->bench->handle, p->operation, p->operands,
                                             p->operands, p->result, p->result, p->preference, 1,
                                             &p->pick, &count)
         && count > 0;
}

static gboolean
multiply (gpointer data, GError **error)
{
  const Product *p = data;
  char *memory = (char *)p->bench->memory, *y = memory + 2 * MATRIX_BYTES;
  double one, zero = 0; /* room for a scale of any type */

  fb_store_f64 (&one, 0,
                p->arithmetic->scale == CUDA_R_64F   ? FB_F64
                : p->arithmetic->scale == CUDA_R_32I ? FB_I32
                                                     : FB_F32,
                1);
  return !cublasLtMatmul (p->bench->handle, p->operation, &one, memory, p->operands,
                          memory + MATRIX_BYTES, p->operands, &zero, y, p->result, y, p->result,
                          &p->pick.algo, y + MATRIX_BYTES, WORKSPACE_BYTES, p->bench->gpu->stream)
         || fb_fail (error, FB_ERROR_REFUSED, "cuBLASLt refuses the product");
}

/* In µs, or 0 if the library has no such product. */
static double
time_product (const Bench *b, const Arithmetic *arithmetic, int side)
{
  g_auto (Product) p = { b, arithmetic };
  FbType type = FB_TYPE (arithmetic->dtype, side, side);
  /* Random data, since the tensor cores run faster on zeros. */
  FbFill fill = { FB_FILL_NORMAL, 0, fb_dtype_is_float (type.dtype) ? 1 : 16 };
  FbTime time;

  return product_init (&p, side) && fb_gpu_fill (b->gpu, &fill, &type, b->memory, NULL)
             && fb_gpu_fill (b->gpu, &fill, &type, b->memory + MATRIX_BYTES, NULL)
             && multiply (&p, NULL) && fb_time (b->gpu, multiply, &p, 3, 5e3, &time, NULL)
           ? time.min
           : 0;
}

static double
measure_rate (const Bench *b, const Arithmetic *arithmetic)
{
  int largest = arithmetic->dtype == FB_F64 ? LARGEST_SIDE / 2 : LARGEST_SIDE;
  double rate = 0, time_us = 0;

  for (int side = arithmetic->first_side; side <= largest && time_us < LONG_ENOUGH_US; side *= 2) {
    time_us = time_product (b, arithmetic, side);
    if (time_us > 0)
      rate = MAX (rate, 2e6 * side * side * side / time_us);
  }
  return rate;
}

static gboolean
copy (gpointer data, GError **error)
{
  const Bench *b = data;

  return FB_CUDA (cuMemcpyDtoDAsync (b->memory + COPY_BYTES, b->memory, COPY_BYTES, b->gpu->stream),
                  error);
}

static void
measure (FbGpu *gpu)
{
  FB_GPU_LOCK (gpu);
  g_autoptr (GBytes) memory = fb_gpu_alloc (gpu, 3 * MATRIX_BYTES + WORKSPACE_BYTES, NULL);
  Bench b = { gpu, fb_address (memory) };
  FbType source = FB_TYPE (FB_BF16, COPY_BYTES / 2);
  FbTime time;

  if (!memory || !fb_gpu_fill (gpu, &(FbFill){ FB_FILL_NORMAL, 0, 1 }, &source, b.memory, NULL)
      || !fb_time (gpu, copy, &b, 5, 1e5, &time, NULL) || cublasLtCreate (&b.handle))
    return;
  gpu->peak_bytes_per_s = 2e6 * COPY_BYTES / time.min;
  for (int i = 0; i < FB_N_RATES; i++)
    if (gpu->arch >= arithmetics[i].oldest_arch)
      gpu->rates[i] = measure_rate (&b, &arithmetics[i]);
  gpu->peak_flops = gpu->rates[gpu->arch >= 80 ? FB_RATE_BF16 : FB_RATE_F16];
  cublasLtDestroy (b.handle);
}

void
fb_measure_peaks (FbGpu *gpu)
{
  g_autoptr (JsonObject) json = fb_cache_get_json (gpu->cache, "rates", "");

  if (!json) {
    measure (gpu);
    json = json_object_new ();
    fb_gpu_write_rates (gpu, json);
    if (gpu->peak_flops > 0)
      fb_cache_put_json (gpu->cache, "rates", "", json);
  }
  fb_gpu_read_rates (gpu, json);
}
