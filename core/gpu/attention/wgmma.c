/* Proposes wgmma.cu. */
#include "gpu/attention/kernel.h"

/* The barriers, and the alignment of the tiles. */
#define OTHER_BYTES 2048
/* The registers that a consumer needs beside its scores, weights and sums. */
#define OTHER_REGISTERS 40
/* What a tile costs apart from its keys, in keys. */
#define TILE_OVERHEAD 24
#define LEAST_SPLIT_KEYS 512

/* For each number of consuming warpgroups. */
static const struct {
  int producer, consumer;
} registers[] = { [1] = { 0, 248 }, [2] = { 40, 232 }, [3] = { 32, 160 } };

static int
count_shared_bytes (const FbAttentionProblem *p, int rows, int keys, int query_stages, int stages)
{
  int depth = (int)fb_round_up (p->depth, 64), width = (int)fb_round_up (p->width, 64);

  return 2 * (query_stages * rows * depth + stages * keys * (depth + width)) + OTHER_BYTES;
}

/* The number of keys in a tile that wastes least, or 0 if none fits. A causal mask leaves the
 * pieces with any number of keys, so there a tile is a part of the rows' own extent. */
static int
choose_keys (const FbAttentionProblem *p, int rows)
{
  const FbBand *band = &p->prim->params.attention.band;
  gint64 span = fb_attention_count_keys (p, rows), least = G_MAXINT64;
  gboolean is_ragged = span == p->shape.keys && band->last != FB_UNLIMITED;
  int best = 0;

  for (int keys = 16; keys <= (is_ragged ? 128 : 176); keys += 16) {
    gint64 cost = fb_ceil_div (span, keys) * (keys + TILE_OVERHEAD);

    if (p->width / 2 + keys * (6 + p->score_bytes) / 8 + OTHER_REGISTERS
          > registers[rows / 64].consumer
        || count_shared_bytes (p, rows, keys, 1, 2) > p->gpu->shared_bytes)
      break;
    if (cost <= least) {
      least = cost;
      best = keys;
    }
  }
  return best;
}

/* `name (sums, a, b, add)`, a wgmma of 64 rows and @columns. If @a_in_registers, b is transposed.
 */
static void
emit_product (GString *source, const char *name, FbDtype dtype, int columns,
              gboolean a_in_registers)
{
  int n = columns / 2;

  g_string_append_printf (
    source,
    "DEVICE void %s (float (&sums)[%d], %s a, unsigned long long b, int add) {\n"
    "asm volatile (\"{ .reg .pred add; setp.ne.b32 add, %%%d, 0; "
    "wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {%%0",
    name, n, a_in_registers ? "uint4" : "unsigned long long", n + 1, columns, fb_dtype_name (dtype),
    fb_dtype_name (dtype));
  for (int i = 1; i < n; i++)
    g_string_append_printf (source, ",%%%d", i);
  if (a_in_registers)
    g_string_append_printf (source, "}, {%%%d,%%%d,%%%d,%%%d}, %%%d, add, 1, 1, 1; }\" :", n + 2,
                            n + 3, n + 4, n + 5, n);
  else
    g_string_append_printf (source, "}, %%%d, %%%d, add, 1, 1, 0, 0; }\" :", n + 2, n);
  for (int i = 0; i < n; i++)
    g_string_append_printf (source, "%s \"+f\"(sums[%d])", i ? "," : "", i);
  g_string_append_printf (source, " : \"l\"(b), \"r\"(add), %s); }\n",
                          a_in_registers ? "\"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w)"
                                         : "\"l\"(a)");
}

static void
propose (const FbAttentionProblem *p, int rows, GPtrArray *candidates)
{
  int keys = choose_keys (p, rows), room = p->gpu->shared_bytes, stages = 2;
  gint64 splits = MIN (p->gpu->multiprocessors / fb_attention_count_pieces (p, rows),
                       fb_attention_count_keys (p, rows) / LEAST_SPLIT_KEYS);
  int query_stages = count_shared_bytes (p, rows, keys, 2, stages) <= room ? 2 : 1;
  FbAttentionKernel *kernel;

  if (keys == 0)
    return;
  while (stages < 4 && count_shared_bytes (p, rows, keys, query_stages, stages + 1) <= room)
    stages++;
  kernel = fb_attention_forward_add (
    candidates, p, "wgmma", (FbAttentionTiling){ rows, keys, keys, (int)MAX (splits, 1) },
    128 + 2 * rows, count_shared_bytes (p, rows, keys, query_stages, stages));
  fb_attention_kernel_define (kernel, "STAGES", stages);
  fb_attention_kernel_define (kernel, "QUERY_STAGES", query_stages);
  fb_attention_kernel_define (kernel, "PRODUCER_REGISTERS", registers[rows / 64].producer);
  fb_attention_kernel_define (kernel, "CONSUMER_REGISTERS", registers[rows / 64].consumer);
  emit_product (kernel->source, "multiply_keys", p->dtype, keys, FALSE);
  emit_product (kernel->source, "multiply_values", p->dtype, p->width, TRUE);
  g_string_append (kernel->source, "#include \"gpu/attention/wgmma.cu\"\n");
  kernel->launches[0].grid.blocks[0] =
    MIN (kernel->launches[0].grid.blocks[0], p->gpu->multiprocessors);
}

void
fb_propose_attention_wgmma (const FbAttentionProblem *p, GPtrArray *candidates)
{
  if (p->gpu->arch != 90 || p->dtype == FB_F32 || p->alignment < 4 || p->rows <= 32)
    return;
  /* With narrow heads the exponentials take as long as the products, and a third warpgroup helps,
   * as long as there are keys enough to make up for its smaller tiles. */
  gboolean wants_three = p->width <= 64 && p->rows >= 1024 && !p->score_bytes
                         && fb_attention_count_keys (p, 192) >= 1024;
  gboolean wants_one =
    p->rows <= 64 || 2 * fb_attention_count_pieces (p, 128) <= p->gpu->multiprocessors;

  if (wants_one || wants_three)
    propose (p, wants_one ? 64 : 192, candidates);
  if (p->rows > 64)
    propose (p, 128, candidates);
}
