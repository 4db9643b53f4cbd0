#include "interop/common/vocabulary.h"
#include "interop/frontend/export/frontend.h"
#include "plan/spell-attention.h"

const FbFrontendKind *
fb_frontend_describe_attention (const FbPrim *prim, JsonObject *settings)
{
  const FbAttention *how = &prim->params.attention;
  FbAttentionShape shape = fb_attention_shape (prim);
  FbBand band = how->band;
  gboolean has_lengths = prim->operands[FB_ATTENTION_LEN_Q] != NULL;
  gint64 shift = shape.keys - shape.queries;

  /* The frontend's bounds cannot be negative, which from the other corner they may not be. */
  if (!has_lengths && !band.from_end && (band.last < 0 || band.first > 0)) {
    band.first -= band.first == -FB_UNLIMITED ? 0 : shift;
    band.last -= band.last == FB_UNLIMITED ? 0 : shift;
    band.from_end = TRUE;
  }
  fb_json_set (settings, "attn_scale_value", fb_json_real (fb_shortest_f32 ((float)how->scale)));
  if (has_lengths)
    fb_json_set (settings, "padding_mask", fb_json_bool (TRUE));
  if (band.first != -FB_UNLIMITED)
    fb_json_set (settings, "left_bound", fb_json_int (1 - band.first));
  if (band.last != FB_UNLIMITED)
    fb_json_set (settings, "right_bound", fb_json_int (band.last));
  fb_json_set (settings, "diagonal_alignment",
               fb_json_string (band.from_end ? "BOTTOM_RIGHT" : "TOP_LEFT"));
  return fb_frontend_kind ("SDPA_BWD");
}

gboolean
fb_group_keep_to_frontend (FbGroup *group)
{
  FB_EACH (FbPrim, prim, group->prims)
    if (group->cudnn && fb_prim_is_attention (prim) && !fb_attention_can_be_spelt (prim)) {
      g_clear_pointer (&group->cudnn, fb_program_free);
      g_free (group->why);
      group->why = g_strdup_printf (
        "paged and ragged attention is exported only in PyTorch's functions (in %s)", prim->node);
    }
  return group->cudnn != NULL;
}
