#include "gpu/attention/kernel.h"

#include "gpu/runtime/compiler.h"
#include "gpu/runtime/launch.h"

#define N_TENSORS (FB_ATTENTION_N_OPERANDS + 4)

static const char *const tensor_names[N_TENSORS] = {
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
  [FB_ATTENTION_N_OPERANDS] = "Y",
  "Stats",
  "Max",
  "SumExp",
};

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
    g_string_append_printf (source, "typedef Absent %s;\n", tensor_names[i]);
    return;
  }
  type = fb_attention_seen_type (self->prim, i);
  g_string_append_printf (source, "typedef Tensor<%d, (FbDtype)%d, %d", i, type.dtype,
                          fb_attention_alignment (self->prim, i));
  for (int axis = 0; axis < 4; axis++)
    g_string_append_printf (source, ", %" G_GINT64_FORMAT, type.strides[axis]);
  g_string_append_printf (source, "> %s;\n", tensor_names[i]);
}

/* As many groups of heads as have their keys and values in a third of the L2 cache. */
static gint64
count_section (const FbAttentionProblem *p)
{
  gint64 bytes = p->shape.keys * (p->depth + p->width) * fb_dtype_size (p->dtype);
  gint64 groups = fb_attention_count_groups (p), most = MAX (p->gpu->l2_bytes / 3 / bytes, 1);

  return p->prim->operands[FB_ATTENTION_OFFSETS_Q]
           ? groups
           : fb_ceil_div (groups, fb_ceil_div (groups, most));
}

static void
write_preamble (FbAttentionKernel *self, const FbAttentionProblem *p, FbAttentionTiling tiling)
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
    { "TILE_M", tiling.rows },
    { "TILE_N", tiling.keys },
    { "WARP_KEYS", tiling.warp_keys },
    { "RUN", !p->score_bytes         ? 2
             : tiling.warp_keys % 32 ? 4
                                     : 8 },
    { "SPLITS", tiling.splits },
    { "MERGERS", self->merge_threads / (p->width / 4) },
    { "TILES", fb_attention_count_tiles (p, tiling.rows) },
    { "SECTION", count_section (p) },
    { "PIECES", self->blocks },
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
  for (int i = 0; i < N_TENSORS; i++)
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
  const char *source = self->source->str;

  self->attend = fb_gpu_kernel (candidate->gpu, source, "attend", &self->module, error);
  if (self->attend && self->merge_blocks)
    self->merge = fb_gpu_kernel (candidate->gpu, source, "merge_splits", &self->module, error);
  return self->attend && (self->merge || !self->merge_blocks)
         && FB_CUDA (cuFuncSetAttribute (self->attend,
                                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         self->shared_bytes),
                     error);
}

static gboolean
launch_kernels (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  FbAttentionKernel *self = (FbAttentionKernel *)candidate;
  const FbProgram *program = candidate->program;
  CUdeviceptr pointers[N_TENSORS + 1] = { [N_TENSORS] = launch->workspace };
  FbGrid grid = { { self->blocks, 1 }, self->threads, self->shared_bytes, .overlaps = TRUE };
  FbGrid merging = { { self->merge_blocks, 1 }, self->merge_threads, .overlaps = TRUE };

  for (int i = 0; i < N_TENSORS; i++) {
    for (guint j = 0; j < program->inputs->len; j++)
      if (program->inputs->pdata[j] == fb_attention_tensor (self->prim, i))
        pointers[i] = launch->inputs[j];
    for (guint j = 0; j < program->results->len; j++)
      if (fb_program_result (program, j) == fb_attention_tensor (self->prim, i))
        pointers[i] = launch->results[j];
  }
  return fb_launch_grid (candidate->gpu, self->attend, &grid, launch->stream,
                         (void *[]){ pointers }, error)
         && (!self->merge_blocks
             || fb_launch_grid (candidate->gpu, self->merge, &merging, launch->stream,
                                (void *[]){ pointers }, error));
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
                         FbAttentionTiling tiling)
{
  static const FbCandidateClass klass = { "kernel", build,    launch_kernels,
                                          unbuild,  finalize, copy_source };
  g_autofree char *splits = tiling.splits > 1 ? g_strdup_printf ("-split%d", tiling.splits) : NULL;
  FbAttentionKernel *self =
    fb_candidate_add (candidates, &klass, sizeof *self, p->gpu, p->program, "attention-%s-%dx%d%s",
                      name, tiling.rows, tiling.keys, splits ? splits : "");
  int quads = p->width / 4;

  self->prim = p->prim;
  self->source = g_string_new (NULL);
  self->blocks = fb_attention_count_pieces (p, tiling.rows) * tiling.splits;
  if (tiling.splits > 1) {
    self->merge_blocks = fb_attention_count_groups (p) * p->shape.group * p->shape.queries;
    self->merge_threads = quads * CLAMP (tiling.splits / 4, 1, MIN (512 / quads, 16));
    self->parent.workspace = self->merge_blocks * tiling.splits * (p->width + 4) * 4;
  }
  self->parent.is_slow_to_build = TRUE;
  json_object_set_int_member (self->parent.knobs, "TILE_M", tiling.rows);
  json_object_set_int_member (self->parent.knobs, "TILE_N", tiling.keys);
  json_object_set_int_member (self->parent.knobs, "SPLIT_K", tiling.splits);
  g_ptr_array_add (self->parent.notes, "tensor cores");
  write_preamble (self, p, tiling);
  return self;
}
