/* Proposes mma.cu. */
#include "gpu/attention/kernel.h"

#define WARPS 4
/* A split is worth its merging only with this many keys. */
#define LEAST_SPLIT_KEYS 256

static int
count_shared_bytes (const FbAttentionProblem *p, FbAttentionTiling t, int stages)
{
  int size = fb_dtype_size (p->dtype), key_pitch = p->depth * size + 16;
  int partials = t.warp_keys < t.keys ? 16 * WARPS * (p->width + 4) * 4 : 0;

  return MAX (t.rows * key_pitch + stages * t.keys * (key_pitch + p->width * size + 16), partials);
}

static gboolean
fits (const FbAttentionProblem *p, FbAttentionTiling t, int stages, int blocks)
{
  return (count_shared_bytes (p, t, stages) + 1024) * blocks <= p->gpu->shared_bytes + 1024;
}

static void
propose (const FbAttentionProblem *p, FbAttentionTiling t, int stages, int blocks,
         GPtrArray *candidates)
{
  FbAttentionKernel *kernel = fb_attention_forward_add (candidates, p, "mma", t, 32 * WARPS,
                                                        count_shared_bytes (p, t, stages));

  fb_attention_kernel_define (kernel, "STAGES", stages);
  fb_attention_kernel_define (kernel, "BLOCKS", blocks);
  g_string_append (kernel->source, "#include \"gpu/attention/mma.cu\"\n");
}

/* Few rows: the time goes into reading keys and values, so it has as many loads under way as fit,
 * and splits the keys until there is a block for each multiprocessor, or else two. */
static gboolean
propose_decode (const FbAttentionProblem *p, GPtrArray *candidates)
{
  int rows = p->rows > 16 ? 32 : 16, key_warps = WARPS * 16 / rows, previous = 0;
  int warp_keys = (p->depth + p->width) * fb_dtype_size (p->dtype) * key_warps <= 1024 ? 32 : 16;
  FbAttentionTiling t = { rows, key_warps * warp_keys, warp_keys };
  gint64 pieces = fb_attention_count_pieces (p, rows);
  gint64 most = MAX (fb_attention_count_keys (p, rows) / LEAST_SPLIT_KEYS, 1);

  if (p->rows > 32 || !fits (p, t, 2, 1))
    return FALSE;
  for (int blocks = 1; blocks <= 2; blocks++) {
    gint64 room = blocks * p->gpu->multiprocessors;
    int stages = 5, sharers = pieces > p->gpu->multiprocessors ? 2 : blocks;

    while (stages > 2 && !fits (p, t, stages, sharers))
      stages--;
    t.splits = (int)CLAMP (room / pieces, 1, most);
    /* A last round of blocks that is nearly empty does not keep memory busy. */
    if (blocks == 2 && pieces > room / 2 && pieces < 4 * room)
      t.splits = (int)MIN (fb_ceil_div (4 * room, pieces), MAX (most / 4, 1));
    if (t.splits != previous)
      propose (p, t, stages, 1, candidates);
    previous = t.splits;
  }
  return TRUE;
}

/* Tiles as large as leave room, in registers and shared memory, for two blocks or more. */
static void
propose_prefill (const FbAttentionProblem *p, int rows, GPtrArray *candidates)
{
  gint64 keys = fb_attention_count_keys (p, rows), pieces = fb_attention_count_pieces (p, rows);
  FbAttentionTiling t = { rows, (int)MIN (64, fb_round_up (keys, 16)) };
  int registers, blocks = 4;

  for (;; t.keys = t.keys > 32 ? 32 : 16) {
    t.warp_keys = t.keys;
    registers = rows / 64 * (p->width + t.keys) / 2 + t.keys * p->score_bytes / 8 + 64;
    if (t.keys == 16 || (registers <= 256 && fits (p, t, 2, t.keys > 32 ? 2 : 1)))
      break;
  }
  if (registers > 272 || !fits (p, t, 2, 1))
    return;
  while (blocks > 1 && (blocks * registers > 512 || !fits (p, t, 2, blocks)))
    blocks--;
  t.splits = (int)CLAMP (p->gpu->multiprocessors / pieces, 1, MAX (keys / LEAST_SPLIT_KEYS, 1));
  propose (p, t, 2, blocks, candidates);
}

void
fb_propose_attention_mma (const FbAttentionProblem *p, GPtrArray *candidates)
{
  gboolean has_rival = candidates->len > 0;

  if (propose_decode (p, candidates))
    return;
  if (!has_rival && p->rows > 64 && fb_attention_count_pieces (p, 128) >= p->gpu->multiprocessors)
    propose_prefill (p, 128, candidates);
  propose_prefill (p, 64, candidates);
}
