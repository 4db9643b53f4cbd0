#include "gpu/reference/plain.h"

#include "gpu/generate/writer.h"
#include "gpu/runtime/compiler.h"

static const struct {
  const char *name;
  gboolean runs_prims, is_narrow;
  FbPlainProduct product;
} files[FB_N_PLAIN_FILES] = {
  [FB_PLAIN_DATA] = { "data" },
  [FB_PLAIN_LOOK] = { "look" },
  [FB_PLAIN_MAP] = { "plain-map", TRUE },
  [FB_PLAIN_PICK] = { "plain-pick", TRUE },
  [FB_PLAIN_ROW] = { "plain-row", TRUE },
  [FB_PLAIN_ORDER] = { "plain-order", TRUE },
  [FB_PLAIN_ATTENTION_FILE] = { "plain-attention", TRUE },
  [FB_PLAIN_ATTENTION_BACKWARD_FILE] = { "plain-attention-backward", TRUE },
  [FB_PLAIN_MATMUL_FILE] = { "plain-product", TRUE, FALSE, FB_PLAIN_MATMUL },
  [FB_PLAIN_GROUPED_FILE] = { "plain-product", TRUE, FALSE, FB_PLAIN_GROUPED },
  [FB_PLAIN_CONV_FILE] = { "plain-product", TRUE, FALSE, FB_PLAIN_CONV },
  [FB_PLAIN_CONV_TRANSPOSE_FILE] = { "plain-product", TRUE, FALSE, FB_PLAIN_CONV_TRANSPOSE },
  [FB_PLAIN_CONV_WEIGHTS_FILE] = { "plain-product", TRUE, FALSE, FB_PLAIN_CONV_WEIGHTS },
  [FB_PLAIN_GROUPED_WEIGHTS_FILE] = { "plain-product", TRUE, FALSE, FB_PLAIN_GROUPED_WEIGHTS },
  [FB_PLAIN_NARROW_MATMUL_FILE] = { "plain-product", TRUE, TRUE, FB_PLAIN_MATMUL },
  [FB_PLAIN_NARROW_GROUPED_FILE] = { "plain-product", TRUE, TRUE, FB_PLAIN_GROUPED },
};

gboolean
fb_plain_is_backward (FbPlainFile file)
{
  return file == FB_PLAIN_ATTENTION_BACKWARD_FILE || file == FB_PLAIN_CONV_WEIGHTS_FILE
         || file == FB_PLAIN_GROUPED_WEIGHTS_FILE;
}

gboolean
fb_plain_exists (FbPlainFile file, FbDtype compute, int arch)
{
  /* The narrow products run on TF32. */
  if (files[file].is_narrow || !files[file].runs_prims)
    return compute == FB_F32 && (!files[file].is_narrow || arch >= 80);
  return compute != FB_I64 || (file != FB_PLAIN_ATTENTION_FILE && !fb_plain_is_backward (file));
}

char *
fb_plain_source (FbPlainFile file, FbDtype compute)
{
  if (!files[file].runs_prims)
    return g_strdup_printf (FB_EXACT_MATH "#include \"gpu/reference/%s.cu\"\n", files[file].name);
  return g_strdup_printf ("#include \"gpu/generate/rows.cuh\"\n"
                          "#include \"gpu/reference/plain.cuh\"\n"
                          "typedef %s T;\n"
                          "#define REAL %d\n"
                          "#define PRODUCT %d\n"
                          "#define NARROW %d\n"
                          "#include \"gpu/reference/%s.cu\"\n",
                          fb_arithmetic_type (compute), compute != FB_I64, files[file].product,
                          files[file].is_narrow, files[file].name);
}

gboolean
fb_plain_preload (FbGpu *gpu, FbPlainFile file, FbDtype compute, GError **error)
{
  g_autofree char *source = fb_plain_source (file, compute);

  return fb_gpu_preload (gpu, source, error);
}

CUfunction
fb_plain_kernel (FbGpu *gpu, FbPlainFile file, FbDtype compute, const char *name, GError **error)
{
  g_autofree char *source = fb_plain_source (file, compute);

  return fb_gpu_kernel (gpu, source, name, NULL, error);
}

FbPlainTensor
fb_plain_tensor (const FbType *type, CUdeviceptr data)
{
  FbPlainTensor t = { .data = (void *)data,
                      .dtype = type->dtype,
                      .rank = type->rank,
                      .own_dtype = type->dtype,
                      .epsilon = (float)fb_dtype_epsilon (type->dtype),
                      .tiny = (float)MAX (fb_dtype_tiny (type->dtype), 1e-37),
                      .most = (float)MIN (fb_dtype_max (type->dtype), G_MAXFLOAT) };

  memcpy (t.shape, type->shape, sizeof t.shape);
  memcpy (t.strides, type->strides, sizeof t.strides);
  return t;
}

void
fb_plain_merge (FbPlainTensor *const *tensors, int n)
{
  const FbPlainTensor model = *tensors[0];
  int rank = 1;

  for (int axis = 1; axis < model.rank; axis++) {
    gboolean joins = TRUE;

    for (int i = 0; i < n && model.shape[axis] > 1; i++) {
      const FbPlainTensor *t = tensors[i];

      joins &= !t->rank || t->shape[rank - 1] == 1
               || t->strides[rank - 1] == t->strides[axis] * model.shape[axis];
    }
    rank += !joins;
    for (int i = 0; i < n && model.shape[axis] > 1; i++) {
      FbPlainTensor *t = tensors[i];

      t->shape[rank - 1] = model.shape[axis] * (joins ? t->shape[rank - 1] : 1);
      t->strides[rank - 1] = t->strides[axis];
    }
  }
  for (int i = 0; i < n; i++)
    tensors[i]->rank = MIN (tensors[i]->rank, rank);
}

int
fb_plain_blocks (FbGpu *gpu, gint64 count)
{
  return (int)MIN (fb_ceil_div (count, 256), 16 * gpu->multiprocessors);
}

gboolean
fb_plain_launch (FbGpu *gpu, FbPlainFile file, const char *name, gint64 count, void **args,
                 GError **error)
{
  CUfunction kernel = fb_plain_kernel (gpu, file, FB_F32, name, error);

  return kernel
         && FB_CUDA (cuLaunchKernel (kernel, fb_plain_blocks (gpu, count), 1, 1, 256, 1, 1, 0,
                                     gpu->stream, args, NULL),
                     error);
}
