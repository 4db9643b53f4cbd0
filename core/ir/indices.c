/* Checks the data that kernels use as addresses. */
#include "base/error.h"
#include "ir/program.h"

#define WHOLE "%" G_GINT64_FORMAT

enum { TOKEN, WEIGHT, OFFSETS, INDEX, KS };

gboolean
fb_prim_is_address (const FbPrim *prim, int slot)
{
  if (!fb_prim_operand (prim, slot))
    return FALSE;
  switch (prim->kind) {
  case FB_PRIM_GATHER:
    return slot == 1;
  case FB_PRIM_GROUPED_MATMUL:
    return slot >= OFFSETS;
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
  case FB_PRIM_ROUTING:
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
check_offsets (const FbPrim *prim, const FbTensor *offsets, gint64 rows, GError **error)
{
  gint64 previous = fb_tensor_get_int (offsets, 0);

  if (previous != 0)
    return fb_fail (error, FB_ERROR_INVALID,
                    "%s: first_token_offset[0] is " WHOLE ", but the first group starts at row 0",
                    prim->node, previous);
  for (gint64 i = 1; i < offsets->type.shape[0]; i++) {
    gint64 offset = fb_tensor_get_int (offsets, i);

    if (offset < previous)
      return fb_fail (error, FB_ERROR_INVALID,
                      "%s: first_token_offset[" WHOLE "] is " WHOLE " after " WHOLE
                      ", but offsets must not decrease",
                      prim->node, i, offset, previous);
    previous = offset;
  }
  return check_range (prim, "first_token_offset", offsets, 0, rows + 1, "the number of rows",
                      error);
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

gboolean
fb_prim_check_indices (const FbPrim *prim, FbTensor *const *operands, GError **error)
{
  gint64 extent, rows;

  if (prim->kind == FB_PRIM_GATHER) {
    extent = prim->operands[0]->type.shape[prim->params.axis];
    return check_range (prim, "indices", operands[1], -extent, extent, "the end of the axis",
                        error);
  }
  if (prim->kind != FB_PRIM_GROUPED_MATMUL)
    return TRUE;

  extent = prim->operands[TOKEN]->type.shape[0];
  rows = prim->outputs[0]->type.shape[0];
  if (!check_offsets (prim, operands[OFFSETS], rows, error))
    return FALSE;
  if (prim->params.grouped.mode == FB_GROUPED_GATHER)
    return check_range (prim, "token_index", operands[INDEX], 0, extent, "the last token", error);
  return prim->params.grouped.mode == FB_GROUPED_NONE
         || check_scatter (prim, operands, rows, error);
}
