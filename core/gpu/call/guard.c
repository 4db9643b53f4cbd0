#include "gpu/call/guard.h"

#include "base/error.h"
#include "ir/attention.h"

#include <inttypes.h>

/* A grouped matmul's operands. A routing gives the last three, in this order. */
enum { TOKEN, WEIGHT, OFFSETS, INDEX, KS };

FbCells
fb_cells_of (const FbType *type)
{
  FbCells cells = { type->rank, fb_type_count (type) };

  for (int axis = 0; axis < type->rank; axis++) {
    cells.shape[axis] = type->shape[axis];
    cells.strides[axis] = type->strides[axis];
  }
  return cells;
}

static void
set_range (FbGuard *guard, const char *name, gint64 low, gint64 high)
{
  guard->name = name;
  guard->args.low = low;
  guard->args.high = high;
}

static void
limit_entries (FbGuard *guard, const FbPrim *prim)
{
  gint64 extent = prim->operands[0]->type.shape[prim->params.axis];
  gboolean are_classes = prim->params.rule == FB_INDICES_CLASSES;

  set_range (guard, are_classes ? "targets" : "indices", are_classes ? 0 : -extent, extent - 1);
  guard->args.has_ignored = are_classes;
  guard->args.ignored = prim->params.ignored;
}

static void
limit_groups (FbGuard *guard, const FbPrim *prim, int slot)
{
  gint64 rows = fb_prim_grouped_rows (prim), top_k = prim->params.grouped.top_k;

  guard->args.are_offsets = slot == OFFSETS;
  if (slot == OFFSETS)
    set_range (guard, "first_token_offset", 0, rows);
  else if (slot == KS)
    set_range (guard, "token_ks", 0, top_k - 1);
  else if (prim->params.grouped.mode == FB_GROUPED_GATHER)
    set_range (guard, "token_index", 0, prim->operands[TOKEN]->type.shape[0] - 1);
  else
    set_range (guard, "token_index", 0, rows / top_k - 1);
}

static void
limit_pages (FbGuard *guard, const FbPrim *prim, const FbProgram *program, gboolean of_keys)
{
  const FbValue *lengths = prim->operands[FB_ATTENTION_LEN_KV];
  guint input;

  set_range (guard, of_keys ? "page_table" : "page_table_v", 0,
             prim->operands[of_keys ? FB_ATTENTION_KT : FB_ATTENTION_V]->type.shape[0] - 1);
  guard->lengths = g_ptr_array_find (program->inputs, lengths, &input) ? (int)input : -1;
  guard->args.length_dtype = lengths->type.dtype;
  guard->args.length_stride = lengths->type.shape[0] > 1 ? lengths->type.strides[0] : 0;
  guard->args.page_size = prim->operands[FB_ATTENTION_V]->type.shape[2];
}

static void
limit_sequences (FbGuard *guard, const FbPrim *prim, const FbProgram *program, int slot)
{
  FbAttentionShape shape = fb_attention_shape (prim);

  guard->args.are_offsets = slot == FB_ATTENTION_OFFSETS_Q || slot == FB_ATTENTION_OFFSETS_KV;
  if (slot == FB_ATTENTION_OFFSETS_Q)
    set_range (guard, "offsets_q", 0, shape.queries);
  else if (slot == FB_ATTENTION_OFFSETS_KV)
    set_range (guard, "offsets_kv", 0, shape.keys);
  else if (slot == FB_ATTENTION_LEN_KV)
    set_range (guard, "seq_len_kv", 0, shape.keys);
  else
    limit_pages (guard, prim, program, slot == FB_ATTENTION_PAGES_K);
}

/* Whether @value is what a routing gives for that slot, and so lies within @high. */
static gboolean
is_routed (const FbValue *value, int slot, gint64 high)
{
  const FbPrim *routing = value->prim;

  if (routing->kind != FB_PRIM_ROUTING || fb_prim_output_at (routing, slot - OFFSETS) != value)
    return FALSE;

  gint64 tokens = routing->operands[0]->type.shape[0], top_k = routing->params.grouped.top_k;
  return high >= (slot == OFFSETS ? tokens * top_k : slot == INDEX ? tokens - 1 : top_k - 1);
}

static gboolean
add_guard (const FbGroup *group, const FbPrim *prim, int slot, GArray *guards, GError **error)
{
  const FbType *type = &prim->operands[slot]->type;
  FbGuard guard = { { .cells = fb_cells_of (type), .dtype = type->dtype },
                    prim->node,
                    .lengths = -1 };

  if (fb_prim_takes_indices (prim))
    limit_entries (&guard, prim);
  else if (fb_prim_grouped_rows (prim))
    limit_groups (&guard, prim, slot);
  else if (fb_prim_is_attention (prim))
    limit_sequences (&guard, prim, group->program, slot);
  if (!guard.name || !g_ptr_array_find (group->program->inputs, prim->operands[slot], &guard.input))
    return fb_fail (error, FB_ERROR_USAGE, "%s: its indices cannot be checked on the GPU.",
                    prim->node);
  if (!fb_prim_grouped_rows (prim)
      || !is_routed (group->inputs->pdata[guard.input], slot, guard.args.high))
    g_array_append_val (guards, guard);
  return TRUE;
}

gboolean
fb_guards_list (const FbGroup *group, GArray *guards, GError **error)
{
  FB_EACH (FbPrim, prim, group->program->prims)
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (fb_prim_is_address (prim, slot) && !add_guard (group, prim, slot, guards, error))
        return FALSE;
  return TRUE;
}

gboolean
fb_guard_fail (const FbGuard *guard, gint64 value, GError **error)
{
  return fb_fail (error, FB_ERROR_INVALID,
                  "%s: in an earlier call, %s held %" PRId64 ", but must %s from %lld to %lld. The "
                  "results of that call are wrong.",
                  guard->node, guard->name, value, guard->args.are_offsets ? "rise" : "be",
                  guard->args.low, guard->args.high);
}
