/* Checks the data that kernels use as addresses. */
#include "base/error.h"
#include "ir/attention.h"

#define WHOLE "%" G_GINT64_FORMAT

enum { TOKEN, WEIGHT, OFFSETS, INDEX, KS };

gboolean
fb_prim_takes_indices (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_GATHER || prim->kind == FB_PRIM_GATHER_ELEMENTS
         || prim->kind == FB_PRIM_SCATTER;
}

gint64
fb_prim_grouped_rows (const FbPrim *prim)
{
  if (prim->kind == FB_PRIM_GROUPED_WEIGHTS)
    return prim->operands[1]->type.shape[0];
  return prim->kind == FB_PRIM_GROUPED_MATMUL ? prim->outputs[0]->type.shape[0] : 0;
}

gboolean
fb_prim_is_address (const FbPrim *prim, int slot)
{
  if (!fb_prim_operand (prim, slot))
    return FALSE;
  switch (prim->kind) {
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
  case FB_PRIM_SCATTER:
    return slot == 1 && prim->params.rule != FB_INDICES_VALID;
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_GROUPED_WEIGHTS:
    return slot >= OFFSETS;
  case FB_PRIM_ATTENTION:
  case FB_PRIM_ATTENTION_BACKWARD:
    return slot == FB_ATTENTION_PAGES_K || slot == FB_ATTENTION_PAGES_V
           || slot == FB_ATTENTION_OFFSETS_Q || slot == FB_ATTENTION_OFFSETS_KV
           || (slot == FB_ATTENTION_LEN_KV && prim->operands[FB_ATTENTION_PAGES_K]);
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
  case FB_PRIM_VIEW:
  case FB_PRIM_POINTWISE:
  case FB_PRIM_INDEX:
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
  case FB_PRIM_MATMUL:
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
  case FB_PRIM_CONCAT:
  case FB_PRIM_SORT:
  case FB_PRIM_SCAN:
  case FB_PRIM_BITCAST:
  case FB_PRIM_ROUTING:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  return FALSE;
}

static gboolean
check_range (const FbPrim *prim, const char *name, const FbTensor *tensor, gint64 low, gint64 high,
             const char *what, GError **error)
{
  for (gint64 i = 0, n = fb_type_count (&tensor->type); i < n; i++) {
    gint64 value = fb_tensor_get_int (tensor, i);

    if (value < low || value >= high)
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s: %s[" WHOLE "] is " WHOLE ", but must be from " WHOLE " to " WHOLE ", %s",
                      prim->node, name, i, value, low, high - 1, what);
  }
  return TRUE;
}

static gboolean
check_offsets (const FbPrim *prim, const char *name, const FbTensor *offsets, gint64 rows,
               GError **error)
{
  gint64 previous = fb_tensor_get_int (offsets, 0);

  if (previous != 0)
    return fb_fail (error, FB_ERROR_INVALID,
                    "%s: %s[0] is " WHOLE ", but the first group starts at row 0", prim->node, name,
                    previous);
  for (gint64 i = 1; i < offsets->type.shape[0]; i++) {
    gint64 offset = fb_tensor_get_int (offsets, i);

    if (offset < previous)
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s: %s[" WHOLE "] is " WHOLE " after " WHOLE
                      ", but offsets must not decrease",
                      prim->node, name, i, offset, previous);
    previous = offset;
  }
  return check_range (prim, name, offsets, 0, rows + 1, "the number of rows", error);
}

static gboolean
check_scatter (const FbPrim *prim, FbTensor *const *operands, gint64 rows, GError **error)
{
  gint64 top_k = prim->params.grouped.top_k;
  g_autofree gint64 *writer = NULL;

  if (!check_range (prim, "token_index", operands[INDEX], 0, rows / top_k, "the last token", error)
      || !check_range (prim, "token_ks", operands[KS], 0, top_k, "one less than top_k", error))
    return FALSE;
  writer = g_new0 (gint64, rows);
  for (gint64 r = 0; r < rows; r++) {
    gint64 token = fb_tensor_get_int (operands[INDEX], r), k = fb_tensor_get_int (operands[KS], r);
    gint64 *first = &writer[token * top_k + k];

    if (*first)
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s: rows " WHOLE " and " WHOLE " both have token_index " WHOLE
                      " and token_ks " WHOLE ", so they scatter to one place",
                      prim->node, *first - 1, r, token, k);
    *first = r + 1;
  }
  return TRUE;
}

/* Entries past a sequence's length are never read, and may hold anything. */
static gboolean
check_pages (const FbPrim *prim, const char *name, const FbTensor *table, const FbTensor *lengths,
             gint64 n_pages, GError **error)
{
  gint64 size = prim->operands[FB_ATTENTION_V]->type.shape[2], width = table->type.shape[2];

  for (gint64 b = 0; b < table->type.shape[0]; b++)
    for (gint64 i = 0; i * size < fb_tensor_get_int (lengths, b); i++) {
      gint64 page = fb_tensor_get_int (table, b * width + i);

      if (page < 0 || page >= n_pages)
        return fb_fail (error, FB_ERROR_INVALID,
                        "%s: %s[" WHOLE ", " WHOLE "] is " WHOLE ", but must be from 0 to " WHOLE
                        ", the last page",
                        prim->node, name, b, i, page, n_pages - 1);
    }
  return TRUE;
}

static gboolean
check_attention (const FbPrim *prim, FbTensor *const *operands, GError **error)
{
  FbAttentionShape shape = fb_attention_shape (prim);
  FbValue *const *in = prim->operands;
  const FbTensor *lengths = operands[FB_ATTENTION_LEN_KV];

  if (in[FB_ATTENTION_OFFSETS_Q]
      && !check_offsets (prim, "offsets_q", operands[FB_ATTENTION_OFFSETS_Q], shape.queries, error))
    return FALSE;
  if (in[FB_ATTENTION_OFFSETS_KV])
    return check_offsets (prim, "offsets_kv", operands[FB_ATTENTION_OFFSETS_KV], shape.keys, error);
  return !in[FB_ATTENTION_PAGES_K]
         || (check_range (prim, "seq_len_kv", lengths, 0, shape.keys + 1,
                          "all that a sequence's pages hold", error)
             && check_pages (prim, "page_table", operands[FB_ATTENTION_PAGES_K], lengths,
                             in[FB_ATTENTION_KT]->type.shape[0], error)
             && check_pages (prim, "page_table_v", operands[FB_ATTENTION_PAGES_V], lengths,
                             in[FB_ATTENTION_V]->type.shape[0], error));
}

static gboolean
check_entries (const FbPrim *prim, const FbTensor *indices, GError **error)
{
  gint64 extent = prim->operands[0]->type.shape[prim->params.axis];

  switch (prim->params.rule) {
  case FB_INDICES_CHECKED:
    return check_range (prim, "indices", indices, -extent, extent, "the end of the axis", error);
  case FB_INDICES_CLASSES:
    for (gint64 i = 0, n = fb_type_count (&indices->type); i < n; i++) {
      gint64 target = fb_tensor_get_int (indices, i);

      if (target != prim->params.ignored && (target < 0 || target >= extent))
        return fb_fail (error, FB_ERROR_INVALID,
                        "%s: targets[" WHOLE "] is " WHOLE ", but must be a class from 0 to " WHOLE
                        ", or the ignore_index " WHOLE,
                        prim->node, i, target, extent - 1, prim->params.ignored);
    }
    break;
  case FB_INDICES_VALID:
    break;
  }
  return TRUE;
}

gboolean
fb_prim_check_indices (const FbPrim *prim, FbTensor *const *operands, GError **error)
{
  gint64 extent, rows = fb_prim_grouped_rows (prim);

  if (fb_prim_takes_indices (prim))
    return check_entries (prim, operands[1], error);
  if (fb_prim_is_attention (prim))
    return check_attention (prim, operands, error);
  if (!rows)
    return TRUE;

  extent = prim->operands[TOKEN]->type.shape[0];
  if (!check_offsets (prim, "first_token_offset", operands[OFFSETS], rows, error))
    return FALSE;
  if (prim->params.grouped.mode == FB_GROUPED_GATHER)
    return check_range (prim, "token_index", operands[INDEX], 0, extent, "the last token", error);
  return prim->params.grouped.mode == FB_GROUPED_NONE
         || check_scatter (prim, operands, rows, error);
}
