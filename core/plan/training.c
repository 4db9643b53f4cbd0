#include "plan/training.h"

#include "base/json.h"

#include <math.h>

static JsonObject *
entry_of (JsonObject *report, guint group)
{
  return fb_json_as_object (fb_json_at (fb_json_get_array (report, "groups"), group));
}

/* The bytes that forward groups write and backward groups read. */
static gint64
count_saved_bytes (const FbProgram *program, GPtrArray *groups)
{
  g_autofree gboolean *is_unread = g_new0 (gboolean, program->values->len + 1);
  gint64 bytes = 0;

  FB_EACH (FbGroup, group, groups) {
    gboolean is_backward = fb_group_is_backward (group);

    if (!group->program || group->is_prepared)
      continue;
    FB_EACH (FbValue, value, is_backward ? group->inputs : group->outputs) {
      if (is_backward && is_unread[value->base->id])
        bytes += fb_type_span (&value->base->type);
      is_unread[value->base->id] = !is_backward && !fb_prim_is_source (value->base->prim);
    }
  }
  return bytes;
}

void
fb_report_add_passes (JsonObject *report, const FbProgram *program, GPtrArray *groups)
{
  static const char *const names[] = { "forward", "backward" };
  static const char *const keys[][2] = { { "forward_us", "backward_us" },
                                         { "forward_floor_us", "backward_floor_us" } };
  double sums[2][2] = { { 0 } };
  gboolean has_backward = FALSE;
  JsonObject *passes;

  FB_EACH (FbGroup, group, groups)
    has_backward |= fb_group_is_backward (group);
  if (!has_backward)
    return;

  for (guint i = 0; i < groups->len; i++) {
    const FbGroup *group = groups->pdata[i];
    JsonObject *entry = entry_of (report, i);
    int pass = fb_group_is_backward (group);

    fb_json_set (entry, "pass", fb_json_string (names[pass]));
    if (group->is_prepared)
      continue;
    sums[0][pass] += fb_json_get_real (entry, "time_us", 0);
    sums[1][pass] += fb_json_get_real (entry, "floor_us", 0);
  }
  passes = fb_json_object ("saved_bytes", fb_json_int (count_saved_bytes (program, groups)), NULL);
  for (int kind = 0; kind < 2; kind++)
    for (int pass = 0; pass < 2 && sums[kind][0] + sums[kind][1] > 0; pass++)
      fb_json_set (passes, keys[kind][pass], fb_json_real (round (sums[kind][pass] * 1000) / 1000));
  fb_json_set (report, "passes", fb_json_from_object (passes));
}

/* Atomic additions of floats come in any order. cuDNN says which of its engines use them. */
static gboolean
may_vary (const FbGroup *group, JsonObject *entry)
{
  const char *engine = fb_json_get_string (entry, "engine", "");

  FB_EACH (FbPrim, prim, group->prims)
    if (prim->kind == FB_PRIM_SCATTER && prim->params.adds && prim->compute != FB_I64)
      return TRUE;
  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (entry, "candidates")) {
    if (!g_str_equal (fb_json_get_string (candidate, "id", ""), engine))
      continue;
    FB_JSON_EACH (note, fb_json_get_array (candidate, "notes"))
      if (g_str_equal (fb_json_as_string (note, ""), "nondeterministic"))
        return TRUE;
  }
  return FALSE;
}

void
fb_report_add_nondeterminism (JsonObject *report, const FbProgram *program, GPtrArray *groups)
{
  g_autofree gboolean *varies = g_new0 (gboolean, program->prims->len + 1);

  for (guint i = 0; i < groups->len; i++) {
    const FbGroup *group = groups->pdata[i];

    if (!group->program || !may_vary (group, entry_of (report, i)))
      continue;
    fb_json_set (entry_of (report, i), "deterministic", fb_json_bool (FALSE));
    FB_EACH (FbValue, output, group->outputs)
      varies[output->prim->id] = TRUE;
  }
  FB_EACH (FbPrim, prim, program->prims)
    for (int slot = 0; slot < prim->n_operands; slot++)
      varies[prim->id] |= prim->operands[slot] && varies[prim->operands[slot]->prim->id];
  FB_EACH (FbResult, result, program->results)
    if (varies[result->value->prim->id])
      fb_json_push (report, "nondeterministic", fb_json_string (result->name));
}
