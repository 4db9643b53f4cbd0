#include "gpu/reference/tensors.h"

#include "gpu/reference/plain.h"

static FbPlainTensor
merged (const FbType *type, CUdeviceptr data)
{
  FbPlainTensor t = fb_plain_tensor (type, data);

  fb_plain_merge ((FbPlainTensor *[]){ &t }, 1);
  return t;
}

gboolean
fb_gpu_fill (FbGpu *gpu, const FbFill *fill, const FbType *type, CUdeviceptr to, GError **error)
{
  g_autoptr (FbTensor) host = NULL;

  if (fill->kind == FB_FILL_NORMAL || fill->kind == FB_FILL_UNIFORM) {
    FB_GPU_LOCK (gpu);
    FbPlainTensor t = merged (type, to);
    FbRandom random = fb_fill_random (fill, type->dtype);
    gint64 count = fb_type_count (type);

    return fb_plain_launch (gpu, FB_PLAIN_DATA, "fill", count, (void *[]){ &t, &count, &random },
                            error);
  }
  host = fb_fill_make (fill, type, error);
  return host && fb_gpu_write (gpu, to, host->data, fb_type_span (type), error);
}

/* Copies @view to the row-major tensor at @to. */
static gboolean
pack (FbGpu *gpu, const FbTensor *view, CUdeviceptr to, GError **error)
{
  const FbType *type = &view->type;
  FbPlainTensor t = merged (type, (CUdeviceptr)view->data);
  gint64 count = fb_type_count (type), length = type->shape[type->rank - 1];
  int size = fb_dtype_bits (type->dtype) / 8, first = view->first;

  if (size)
    return fb_plain_launch (gpu, FB_PLAIN_DATA, "pack", count, (void *[]){ &t, &count, &size, &to },
                            error);
  count = count / length * fb_dtype_bytes (type->dtype, length);
  return fb_plain_launch (gpu, FB_PLAIN_DATA, "pack_nibbles", count,
                          (void *[]){ &t, &count, &length, &first, &to }, error);
}

FbTensor *
fb_gpu_download_view (FbGpu *gpu, const FbTensor *view, GError **error)
{
  FB_GPU_LOCK (gpu);
  FbType packed = fb_type (view->type.dtype, view->type.rank, view->type.shape);
  g_autoptr (FbTensor) host = fb_tensor_new (&packed, error);
  g_autoptr (GBytes) copy = NULL;
  CUdeviceptr from = (CUdeviceptr)view->data;

  /* Packing also clears the padding of 4-bit rows. */
  if (host && (!fb_type_equal (&view->type, &packed) || fb_dtype_is_packed (packed.dtype))) {
    copy = fb_gpu_alloc (gpu, fb_type_span (&packed), error);
    from = fb_address (copy);
    if (!copy || !pack (gpu, view, from, error))
      return NULL;
  }
  return host && fb_gpu_read (gpu, host->data, from, fb_type_span (&packed), error)
           ? g_steal_pointer (&host)
           : NULL;
}

FbTensor *
fb_gpu_download (FbGpu *gpu, const FbType *type, CUdeviceptr from, GError **error)
{
  return fb_gpu_download_view (gpu, &(FbTensor){ *type, (guint8 *)from }, error);
}

static FbStats
combine (const FbPartialStats *parts, int n, gint64 count)
{
  FbStats stats = { .min = INFINITY, .max = -INFINITY, .first_nan = count, .first_inf = count };

  for (const FbPartialStats *part = parts; part < parts + n; part++) {
    stats.min = MIN (stats.min, part->min);
    stats.max = MAX (stats.max, part->max);
    stats.mean += part->sum;
    stats.nan += part->nan;
    stats.inf += part->inf;
    stats.zero += part->zero;
    stats.saturated += part->saturated;
    stats.first_nan = MIN (stats.first_nan, part->first_nan);
    stats.first_inf = MIN (stats.first_inf, part->first_inf);
  }
  stats.first_nan = stats.nan ? stats.first_nan : -1;
  stats.first_inf = stats.inf ? stats.first_inf : -1;
  if (stats.nan + stats.inf == count)
    stats.min = stats.max = stats.mean = stats.deviation = NAN;
  else
    stats.mean = CLAMP (stats.mean * ((double)count / (double)(count - stats.nan - stats.inf)),
                        stats.min, stats.max);
  return stats;
}

gboolean
fb_gpu_summarise (FbGpu *gpu, const FbTensor *tensor, FbStats *stats, FbHistogram *histogram,
                  GError **error)
{
  FB_GPU_LOCK (gpu);
  FbPlainTensor t = merged (&tensor->type, (CUdeviceptr)tensor->data);
  gint64 count = fb_type_count (&tensor->type);
  int blocks = fb_plain_blocks (gpu, count), low_exponent = FB_HISTOGRAM_LOW_EXPONENT;
  gsize size = blocks * sizeof (FbPartialStats);
  g_autofree FbPartialStats *parts = g_malloc (size);
  g_autoptr (GBytes) memory = fb_gpu_alloc (gpu, (gint64)(size + sizeof *histogram), error);
  CUdeviceptr device_parts = fb_address (memory), bins = histogram ? device_parts + size : 0;
  double most = fb_dtype_is_float (tensor->type.dtype) ? fb_dtype_max (tensor->type.dtype) : NAN,
         low, range, mean, squares = 0;

  if (!memory
      || !fb_plain_launch (gpu, FB_PLAIN_LOOK, "stats", count,
                           (void *[]){ &t, &count, &most, &device_parts }, error)
      || !fb_gpu_read (gpu, parts, device_parts, size, error))
    return FALSE;
  *stats = combine (parts, blocks, count);

  low = stats->min / 2;
  range = stats->max / 2 - low;
  mean = stats->mean / 2;
  if (!FB_CUDA (cuMemsetD8Async (device_parts + size, 0, sizeof *histogram, gpu->stream), error)
      || !fb_plain_launch (
        gpu, FB_PLAIN_LOOK, "spread", count,
        (void *[]){ &t, &count, &low, &range, &mean, &low_exponent, &bins, &device_parts }, error)
      || !fb_gpu_read (gpu, parts, device_parts, size, error))
    return FALSE;
  for (int i = 0; i < blocks; i++)
    squares += parts[i].sum;
  stats->deviation = sqrt (squares / (double)(count - stats->nan - stats->inf)) * range * 2;
  return !histogram || fb_gpu_read (gpu, histogram, bins, sizeof *histogram, error);
}

gboolean
fb_gpu_shrink (FbGpu *gpu, const FbTensor *tensor, gint64 block_rows, gint64 block_columns,
               float *pixels, GError **error)
{
  FB_GPU_LOCK (gpu);
  const gint64 *shape = tensor->type.shape + tensor->type.rank - 2;
  FbPlainTensor t = fb_plain_tensor (&tensor->type, (CUdeviceptr)tensor->data);
  gint64 count = fb_type_count (&tensor->type),
         n = fb_ceil_div (shape[0], block_rows) * fb_ceil_div (shape[1], block_columns);
  g_autoptr (GBytes) memory = fb_gpu_alloc (gpu, n * 4, error);
  CUdeviceptr keys = fb_address (memory);
  int first = tensor->first;

  if (!memory || !FB_CUDA (cuMemsetD32Async (keys, 0, n, gpu->stream), error)
      || !fb_plain_launch (gpu, FB_PLAIN_LOOK, "shrink", count,
                           (void *[]){ &t, &count, &block_rows, &block_columns, &first, &keys },
                           error)
      || !fb_gpu_read (gpu, pixels, keys, n * 4, error))
    return FALSE;
  for (gint64 i = 0; i < n; i++) {
    guint32 key;

    memcpy (&key, &pixels[i], sizeof key);
    pixels[i] = fb_f32_from_bits (key >> 1 | key << 31);
  }
  return TRUE;
}
