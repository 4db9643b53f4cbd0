/* Proposes backward.cu. */
#include "gpu/attention/kernel.h"

#define THREADS 128
#define OWN_LINES 64
/* The sums of dk and dv that a thread has registers for, beside those of a tile of scores. */
#define MOST_SUMS 128

typedef struct {
  int lines, stages; /* of the side that passes by */
} Tiling;

static int
count_shared_bytes (const FbAttentionProblem *p, Tiling t)
{
  int both = (p->depth + p->width) * fb_dtype_size (p->dtype) + 32;

  return OWN_LINES * both + t.stages * t.lines * (both + 16);
}

static gint64
count_blocks (const FbValue *matrices)
{
  const gint64 *shape = matrices->type.shape;

  return shape[0] * shape[1] * fb_ceil_div (shape[2], OWN_LINES);
}

static gboolean
sums_both (const FbAttentionProblem *p)
{
  const FbValue *dk = p->prim->outputs[FB_ATTENTION_DK], *dv = p->prim->outputs[FB_ATTENTION_DV];

  return dk && dv && dk->type.shape[0] == dv->type.shape[0]
         && dk->type.shape[1] == dv->type.shape[1] && (p->depth + p->width) / 2 <= MOST_SUMS;
}

static void
add_bias_sums (FbAttentionKernel *kernel, const FbValue *dbias)
{
  gint64 cells = dbias ? fb_type_span (&dbias->type) / fb_dtype_size (dbias->type.dtype) : 0;

  fb_attention_kernel_define (kernel, "BIAS_CELLS", cells);
  if (!dbias)
    return;
  fb_attention_kernel_launch (kernel, "round_bias", fb_ceil_div (cells, 256), 256, 0);
  kernel->parent.workspace += kernel->cleared_bytes = cells * 4;
  g_ptr_array_add (kernel->parent.notes, "nondeterministic");
}

static void
propose (const FbAttentionProblem *p, Tiling t, GPtrArray *candidates)
{
  FbValue *const *out = p->prim->outputs;
  const FbValue *q = p->prim->operands[FB_ATTENTION_Q];
  FbAttentionKernel *kernel =
    fb_attention_kernel_add (candidates, p, "backward", OWN_LINES, t.lines, "");
  gboolean has_by_value = out[FB_ATTENTION_DV] && !sums_both (p);
  int bytes = count_shared_bytes (p, t);

  fb_attention_kernel_launch (kernel, "by_query", count_blocks (q), THREADS, bytes);
  if (out[FB_ATTENTION_DK])
    fb_attention_kernel_launch (kernel, "by_key", count_blocks (out[FB_ATTENTION_DK]), THREADS,
                                bytes);
  if (has_by_value)
    fb_attention_kernel_launch (kernel, "by_value", count_blocks (out[FB_ATTENTION_DV]), THREADS,
                                bytes);
  kernel->parent.workspace = q->type.shape[0] * q->type.shape[1] * q->type.shape[2] * 16;
  add_bias_sums (kernel, out[FB_ATTENTION_DBIAS]);
  fb_attention_kernel_define (kernel, "HAS_BY_KEY", out[FB_ATTENTION_DK] != NULL);
  fb_attention_kernel_define (kernel, "HAS_BY_VALUE", has_by_value);
  fb_attention_kernel_define (kernel, "STAGES", t.stages);
  g_string_append (kernel->source, "#include \"gpu/attention/backward.cu\"\n");
}

/* The largest tiles that leave room for two blocks on a multiprocessor, or else for one. */
void
fb_propose_attention_backward (const FbAttentionProblem *p, GPtrArray *candidates)
{
  static const Tiling tilings[] = { { 64, 2 }, { 32, 2 }, { 16, 2 }, { 16, 1 } };
  const FbValue *dbias = p->prim->outputs[FB_ATTENTION_DBIAS];
  gboolean is_wide = p->depth + p->width > MOST_SUMS || p->score_bytes > 0;

  if (p->prim->operands[FB_ATTENTION_PAGES_K] || (dbias && !fb_type_is_dense (&dbias->type)))
    return;
  for (int blocks = 2; blocks > 0; blocks--)
    for (guint i = is_wide; i < G_N_ELEMENTS (tilings) - (blocks > 1); i++)
      if ((count_shared_bytes (p, tilings[i]) + 1024) * blocks <= p->gpu->shared_bytes + 1024) {
        propose (p, tilings[i], candidates);
        return;
      }
}
