#include "gpu/attention/kernel.h"

#include "gpu/runtime/compiler.h"

/* As Pointers in tensor.cuh has them. */
#define MOST_TENSORS (FB_ATTENTION_N_BACKWARD_OPERANDS + FB_ATTENTION_N_OUTPUTS)

static const char *const operand_names[FB_ATTENTION_N_BACKWARD_OPERANDS] = {
  [FB_ATTENTION_Q] = "Q",
  [FB_ATTENTION_KT] = "K",
  [FB_ATTENTION_V] = "V",
  [FB_ATTENTION_SCORE_SCALE] = "ScoreScale",
  [FB_ATTENTION_BIAS] = "Bias",
  [FB_ATTENTION_MASK] = "Mask",
  [FB_ATTENTION_WEIGHT_SCALE] = "WeightScale",
  [FB_ATTENTION_SINK] = "Sink",
  [FB_ATTENTION_LEN_Q] = "LenQ",
  [FB_ATTENTION_LEN_KV] = "LenKv",
  [FB_ATTENTION_PAGES_K] = "PagesK",
  [FB_ATTENTION_PAGES_V] = "PagesV",
  [FB_ATTENTION_OFFSETS_Q] = "OffsetsQ",
  [FB_ATTENTION_OFFSETS_KV] = "OffsetsKv",
  [FB_ATTENTION_VALUE_SCALE] = "ValueScale",
  [FB_ATTENTION_RESULT_SCALE] = "ResultScale",
  [FB_ATTENTION_SAVED_Y] = "Y",
  [FB_ATTENTION_DY] = "Dy",
  [FB_ATTENTION_SAVED_STATS] = "Stats",
  [FB_ATTENTION_DSTATS] = "DStats",
};

static int
count_tensors (const FbPrim *prim)
{
  return prim->n_operands
         + (prim->kind == FB_PRIM_ATTENTION ? FB_ATTENTION_N_OUTPUTS : FB_ATTENTION_DBIAS + 1);
}

static const char *
name_tensor (const FbPrim *prim, int i)
{
  static const char *const outputs[][FB_ATTENTION_N_OUTPUTS] = {
    { "Y", "Stats", "Max", "SumExp", "AmaxS", "AmaxO" }, { "Dq", "Dk", "Dv", "DBias" }
  };

  return i < prim->n_operands
           ? operand_names[i]
           : outputs[prim->kind == FB_PRIM_ATTENTION_BACKWARD][i - prim->n_operands];
}

void
fb_attention_kernel_define (FbAttentionKernel *self, const char *name, gint64 value)
{
  g_string_append_printf (self->source, "#define %s (%" G_GINT64_FORMAT ")\n", name, value);
}

static void
define_real (FbAttentionKernel *self, const char *name, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append_printf (self->source, "constexpr float %s = %s;\n", name,
                          g_ascii_formatd (digits, sizeof digits, "%.9e", value));
}

static void
define_tensor (FbAttentionKernel *self, int i)
{
  GString *source = self->source;
  FbType type;

  if (!fb_attention_tensor (self->prim, i)) {
    g_string_append_printf (source, "typedef Absent %s;\n", name_tensor (self->prim, i));
    return;
  }
  type = fb_attention_seen_type (self->prim, i);
  g_string_append_printf (source, "typedef Tensor<%d, (FbDtype)%d, %d", i, type.dtype,
                          fb_attention_alignment (self->prim, i));
  for (int axis = 0; axis < 4; axis++)
    g_string_append_printf (source, ", %" G_GINT64_FORMAT, type.strides[axis]);
  g_string_append_printf (source, "> %s;\n", name_tensor (self->prim, i));
}

static void
write_preamble (FbAttentionKernel *self, const FbAttentionProblem *p)
{
  const FbAttention *how = &p->prim->params.attention;
  const FbAttentionShape *shape = &p->shape;
  FbValue *const *in = p->prim->operands;
  gboolean masks_with_number = in[FB_ATTENTION_MASK] && how->masked_score != -INFINITY;
  const struct {
    const char *name;
    gint64 value;
  } constants[] = {
    { "SEQUENCES", shape->sequences },
    { "HEADS", shape->heads },
    { "GROUP", shape->group },
    { "HEADS_PER_KEY", shape->heads / in[FB_ATTENTION_KT]->type.shape[1] },
    { "HEADS_PER_VALUE", shape->heads / in[FB_ATTENTION_V]->type.shape[1] },
    { "QUERIES", shape->queries },
    { "KEYS", shape->keys },
    { "DEPTH", shape->depth },
    { "VALUE_DEPTH", shape->value_depth },
    { "PAGE_SIZE", in[FB_ATTENTION_V]->type.shape[2] },
    { "BAND_FIRST", how->band.first },
    { "BAND_LAST", how->band.last },
    { "BAND_FROM_END", how->band.from_end },
    { "MASKS_WITH_NUMBER", masks_with_number },
    { "EXACT", p->dtype == FB_F32 && !p->program->tf32 },
  };

  if (p->dtype == FB_F32)
    g_string_append (self->source,
                     "#define MMA \"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32\"\n");
  else
    g_string_append_printf (self->source,
                            "#define MMA \"mma.sync.aligned.m16n8k16.row.col.f32.%s.%s.f32\"\n",
                            fb_dtype_name (p->dtype), fb_dtype_name (p->dtype));
  g_string_append (self->source, "#include \"gpu/attention/tensor.cuh\"\n");
  for (gsize i = 0; i < G_N_ELEMENTS (constants); i++)
    fb_attention_kernel_define (self, constants[i].name, constants[i].value);
  define_real (self, "SCALE", how->scale);
  define_real (self, "SOFTCAP", how->softcap);
  define_real (self, "MASKED_SCORE", masks_with_number ? how->masked_score : 0);
  define_real (self, "VALUE_SCALE", how->value_scale);
  for (int i = 0; i < count_tensors (p->prim); i++)
    define_tensor (self, i);
}

static void
unbuild (FbCandidate *candidate)
{
  g_clear_pointer (&((FbAttentionKernel *)candidate)->module, fb_module_free);
}

static gboolean
build (FbCandidate *candidate, GError **error)
{
  FbAttentionKernel *self = (FbAttentionKernel *)candidate;

  for (FbAttentionLaunch *each = self->launches; each < self->launches + self->n_launches; each++) {
    each->function =
      fb_gpu_kernel (candidate->gpu, self->source->str, each->name, &self->module, error);
    if (!each->function
        || !FB_CUDA (cuFuncSetAttribute (each->function,
                                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         each->grid.shared_bytes),
                     error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
launch_kernels (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  FbAttentionKernel *self = (FbAttentionKernel *)candidate;
  const FbProgram *program = candidate->program;
  CUdeviceptr pointers[MOST_TENSORS + 1] = { [MOST_TENSORS] = launch->workspace };

  for (int i = 0; i < count_tensors (self->prim); i++) {
    for (guint j = 0; j < program->inputs->len; j++)
      if (program->inputs->pdata[j] == fb_attention_tensor (self->prim, i))
        pointers[i] = launch->inputs[j];
    for (guint j = 0; j < program->results->len; j++)
      if (fb_program_result (program, j) == fb_attention_tensor (self->prim, i))
        pointers[i] = launch->results[j];
  }
  for (guint j = 0; j < program->results->len; j++)
    for (int slot = FB_ATTENTION_AMAX_S; slot <= FB_ATTENTION_AMAX_O; slot++)
      if (fb_program_result (program, j) == fb_prim_output_at (self->prim, slot)
          && !FB_CUDA (cuMemsetD32Async (launch->results[j], 0, 1, launch->stream), error))
        return FALSE;
  if (self->cleared_bytes
      && !FB_CUDA (cuMemsetD8Async (launch->workspace + candidate->workspace - self->cleared_bytes,
                                    0, self->cleared_bytes, launch->stream),
                   error))
    return FALSE;
  for (FbAttentionLaunch *each = self->launches; each < self->launches + self->n_launches; each++)
    if (!fb_launch_grid (candidate->gpu, each->function, &each->grid, launch->stream,
                         (void *[]){ pointers }, error))
      return FALSE;
  return TRUE;
}

static void
finalize (FbCandidate *candidate)
{
  g_string_free (((FbAttentionKernel *)candidate)->source, TRUE);
}

static char *
copy_source (FbCandidate *candidate)
{
  return g_strdup (((FbAttentionKernel *)candidate)->source->str);
}

FbAttentionKernel *
fb_attention_kernel_add (GPtrArray *candidates, const FbAttentionProblem *p, const char *name,
                         int rows, int others, const char *suffix)
{
  static const FbCandidateClass klass = { "kernel", build,    launch_kernels,
                                          unbuild,  finalize, copy_source };
  FbAttentionKernel *self = fb_candidate_add (candidates, &klass, sizeof *self, p->gpu, p->program,
                                              "attention-%s-%dx%d%s", name, rows, others, suffix);

  self->prim = p->prim;
  self->source = g_string_new (NULL);
  self->parent.is_slow_to_build = TRUE;
  json_object_set_int_member (self->parent.knobs, "TILE_M", rows);
  json_object_set_int_member (self->parent.knobs, "TILE_N", others);
  g_ptr_array_add (self->parent.notes, "tensor cores");
  write_preamble (self, p);
  fb_attention_kernel_define (self, "TILE_M", rows);
  fb_attention_kernel_define (self, "TILE_N", others);
  return self;
}

void
fb_attention_kernel_launch (FbAttentionKernel *self, const char *name, gint64 blocks, int threads,
                            int shared_bytes)
{
  g_assert (self->n_launches < (int)G_N_ELEMENTS (self->launches));
  self->launches[self->n_launches++] =
    (FbAttentionLaunch){ name, { { blocks, 1 }, threads, shared_bytes, .overlaps = TRUE } };
}
