/* What work.cuh and results.cuh read, and the launches of either forward kernel. */
#include "gpu/attention/kernel.h"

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

FbAttentionKernel *
fb_attention_forward_add (GPtrArray *candidates, const FbAttentionProblem *p, const char *name,
                          FbAttentionTiling tiling, int threads, int shared_bytes)
{
  g_autofree char *splits = g_strdup_printf ("-split%d", tiling.splits);
  FbAttentionKernel *self = fb_attention_kernel_add (candidates, p, name, tiling.rows, tiling.keys,
                                                     tiling.splits > 1 ? splits : "");
  gint64 pieces = fb_attention_count_pieces (p, tiling.rows) * tiling.splits;
  int quads = p->width / 4, mergers = 0;

  fb_attention_kernel_launch (self, "attend", pieces, threads, shared_bytes);
  if (tiling.splits > 1) {
    gint64 rows = fb_attention_count_groups (p) * p->shape.group * p->shape.queries;

    mergers = CLAMP (tiling.splits / 4, 1, MIN (512 / quads, 16));
    fb_attention_kernel_launch (self, "merge_splits", rows, quads * mergers, 0);
    self->parent.workspace = rows * tiling.splits * (p->width + 4) * 4;
  }
  json_object_set_int_member (self->parent.knobs, "SPLIT_K", tiling.splits);
  fb_attention_kernel_define (self, "WARP_KEYS", tiling.warp_keys);
  fb_attention_kernel_define (self, "RUN", !p->score_bytes ? 2 : tiling.warp_keys % 32 ? 4 : 8);
  fb_attention_kernel_define (self, "SPLITS", tiling.splits);
  fb_attention_kernel_define (self, "MERGERS", mergers);
  fb_attention_kernel_define (self, "TILES", fb_attention_count_tiles (p, tiling.rows));
  fb_attention_kernel_define (self, "SECTION", count_section (p));
  fb_attention_kernel_define (self, "PIECES", pieces);
  return self;
}
