#include "gpu/run/explain.h"

#include "base/json.h"
#include "gpu/cudnn/faults.h"
#include "gpu/run/tuned-plan.h"
#include "plan/group.h"
#include "plan/rewriter.h"

/* Each try is a question to cuDNN, of some milliseconds. */
#define MAX_TRIED_PRIMS 64

char *
fb_explain_group (const FbGroup *group)
{
  FB_EACH (FbPrim, prim, group->prims)
    if (prim->kind == FB_PRIM_SOFTMAX)
      return g_strdup ("cuDNN runs a softmax only between the two matmuls of attention, so "
                       "here a generated kernel runs it");
  return g_strdup (group->why);
}

typedef struct {
  const FbValue *only; /* the input to lay out anew, or NULL */
  FbLayout layout;
  FbDtype from, to; /* of the inputs to convert, or equal */
  gboolean aligns;  /* puts every input at a multiple of 16 bytes */
} Change;

/* The node that an input of the group is, or is a reshaping of. NULL if it is computed. */
static const FbValue *
find_source (const FbGroup *group, const FbValue *input)
{
  guint slot = 0;
  const FbValue *value;

  g_ptr_array_find (group->program->inputs, input, &slot);
  value = group->inputs->pdata[slot];
  return value->base->prim->kind == FB_PRIM_INPUT ? value : NULL;
}

static FbProgram *
apply_change (const FbProgram *program, const Change *change)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, old, program->prims) {
    g_autofree FbValue **operands = fb_rewriter_operands (r, old);
    FbPrim *prim;

    if (old->kind == FB_PRIM_VIEW) {
      fb_rewriter_set (r, old->outputs[0], fb_builder_repeat_view (r->b, old, operands[0]));
      continue;
    }
    prim = fb_rewriter_repeat (r, old, operands);
    if (change->aligns)
      prim->alignment = 16;
    if (change->only && old->outputs[0] == change->only)
      fb_type_set_layout (&prim->outputs[0]->type, change->layout);
    if (prim->compute == FB_F64 && change->from == FB_F64 && change->to != FB_F64)
      prim->compute = FB_F32;
    for (int slot = 0; slot < prim->n_outputs; slot++) {
      FbValue *y = prim->outputs[slot];

      if (!y)
        continue;
      if (y->type.dtype == change->from && !y->rounded)
        y->type.dtype = change->to;
      /* A pointwise result lies as its first operand of full shape does. */
      for (int i = prim->n_operands; change->only && prim->kind == FB_PRIM_POINTWISE && i-- > 0;)
        if (fb_type_same_shape (&y->type, &operands[i]->type))
          fb_type_follow (&y->type, &operands[i]->type);
    }
  }
  return fb_rewriter_finish (r);
}

static gboolean
ask (FbTuner *tuner, const FbProgram *program, gboolean as_written, GError **error)
{
  g_autoptr (FbProgram) form = fb_cudnn_form (program, as_written, error);

  return form && !g_cancellable_set_error_if_cancelled (tuner->request->cancellable, error)
         && !fb_is_fatal_to_cudnn (tuner->gpu, program, error)
         && fb_tuner_ask (tuner, program, form, NULL, error);
}

static gboolean
accepts (FbTuner *tuner, const FbProgram *program, gboolean as_written)
{
  return ask (tuner, program, as_written, NULL);
}

static void
push_edit (JsonObject *fix, const FbValue *source, const char *attr, const char *value)
{
  fb_json_push (fix, "edits",
                fb_json_from_object (fb_json_object (
                  "node", fb_json_string (source->base->prim->node), "attr", fb_json_string (attr),
                  "value", value ? fb_json_string (value) : fb_json_null (), NULL)));
}

/* The only cure for a copy that the planner added is the layout that it copies to. Any other would
 * need a copy too, whose fix would lead back. */
static gboolean
can_improve (const FbGroup *group, FbLayout layout)
{
  const FbPrim *prim = group->prims->pdata[0];

  return !prim->inserted || group->prims->len > 1
         || fb_type_has_layout (&prim->outputs[0]->type, layout);
}

static void
try_layouts (FbTuner *tuner, const FbGroup *group, const FbValue *input, gboolean as_written,
             JsonObject *json)
{
  const FbValue *source = find_source (group, input);

  if (!source || source != source->base)
    return;
  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_CHANNELS_LAST; layout++) {
    g_autoptr (FbProgram) changed = NULL;
    JsonObject *fix;

    if (fb_type_has_layout (&input->type, layout) || !can_improve (group, layout)
        || input->type.rank < (layout == FB_CHANNELS_LAST ? 4 : 2))
      continue;
    changed = apply_change (group->program, &(Change){ input, layout });
    if (!accepts (tuner, changed, as_written))
      continue;
    fix = fb_json_object ("label",
                          fb_json_take_string (g_strdup_printf ("Make %s %s", source->prim->node,
                                                                fb_layout_name (layout))),
                          NULL);
    push_edit (fix, source, "strides", NULL);
    push_edit (fix, source, "layout", fb_layout_name (layout));
    fb_json_push (json, "fixes", fb_json_from_object (fix));
  }
}

/* Changes all inputs of the first one's dtype together, since a mixture would only be promoted. */
static void
try_dtypes (FbTuner *tuner, const FbGroup *group, JsonObject *json)
{
  static const FbDtype targets[] = { FB_F32, FB_BF16, FB_F16 };
  FbDtype from = ((FbValue *)group->program->inputs->pdata[0])->type.dtype;

  FB_EACH (FbValue, input, group->program->inputs)
    if (input->type.dtype == from
        && (!find_source (group, input) || !fb_dtype_is_float (from) || fb_dtype_is_fp8 (from)))
      return;
  for (gsize i = 0; i < G_N_ELEMENTS (targets); i++) {
    g_autoptr (FbProgram) changed =
      apply_change (group->program, &(Change){ .from = from, .to = targets[i] });
    JsonObject *fix;

    if (targets[i] == from || !accepts (tuner, changed, FALSE))
      continue;
    fix =
      fb_json_object ("label",
                      fb_json_take_string (g_strdup_printf (
                        "Use %s in place of %s", fb_dtype_name (targets[i]), fb_dtype_name (from))),
                      NULL);
    FB_EACH (FbValue, input, group->program->inputs)
      if (input->type.dtype == from)
        push_edit (fix, find_source (group, input), "dtype", fb_dtype_name (targets[i]));
    fb_json_push (json, "fixes", fb_json_from_object (fix));
    return;
  }
}

/* No one edit is sure to move a slice as its author would want, so this is advice. */
static void
try_alignment (FbTuner *tuner, const FbGroup *group, gboolean as_written, JsonObject *json)
{
  FB_EACH (FbValue, input, group->program->inputs) {
    g_autoptr (FbProgram) changed = input->prim->alignment < 16
                                      ? apply_change (group->program, &(Change){ .aligns = TRUE })
                                      : NULL;

    if (changed && accepts (tuner, changed, as_written)) {
      fb_json_set (json, "why",
                   fb_json_take_string (g_strdup_printf (
                     "%s. cuDNN accepts it if %s starts at a multiple of %d elements",
                     fb_json_get_string (json, "why", ""), input->prim->node,
                     128 / fb_dtype_bits (input->type.dtype))));
      return;
    }
  }
}

void
fb_explain_fixes (FbTuner *tuner, const FbGroup *group, gboolean as_written, JsonObject *json)
{
  if (tuner->has_met_crash || group->program->prims->len > MAX_TRIED_PRIMS || !group->inputs->len
      || accepts (tuner, group->program, as_written))
    return;
  FB_EACH (FbValue, input, group->program->inputs)
    try_layouts (tuner, group, input, as_written, json);
  /* As written, a change of dtype is mostly accepted by an engine that then misreads the ranks. */
  if (!as_written)
    try_dtypes (tuner, group, json);
  try_alignment (tuner, group, as_written, json);
}

/* The primitives of @group from @first to before @end, by themselves. */
static FbGroup *
take_part (const FbProgram *program, const FbGroup *group, guint first, guint end)
{
  GPtrArray *prims = g_ptr_array_new (), *outputs = g_ptr_array_new ();

  for (guint i = first; i < end; i++)
    g_ptr_array_add (prims, group->prims->pdata[i]);
  FB_EACH (FbPrim, prim, prims)
    for (int slot = 0; slot < prim->n_outputs; slot++) {
      FbValue *y = prim->outputs[slot];
      gboolean is_read = FALSE;

      for (guint i = 0; y && i < y->users->len; i++)
        is_read |= g_ptr_array_find (prims, y->users->pdata[i], NULL);
      if (y && (y->is_result || !is_read))
        g_ptr_array_add (outputs, y);
    }
  return fb_group_new (program, prims, outputs);
}

/* Shortens a refused group from its end, and then from its start, for as long as it stays refused.
 * Sets "nodes" to what is left, and "why" to the reason for that part. */
static void
find_smallest_refused (FbTuner *tuner, const FbGroup *group, gboolean as_written, JsonObject *json)
{
  g_autoptr (GError) refusal = NULL;
  const FbProgram *program = tuner->request->program;
  guint first = 0, end = MIN (group->prims->len, MAX_TRIED_PRIMS);
  g_autoptr (FbGroup) part = NULL;
  g_autoptr (GPtrArray) nodes = NULL;

  for (guint n = 1; n < end && !tuner->has_met_crash; n++) {
    const FbPrim *last = group->prims->pdata[n - 1], *next = group->prims->pdata[n];
    g_autoptr (FbGroup) head = NULL;

    /* Whole nodes only; and a mask means nothing to cuDNN until it is applied. */
    if (last->node == next->node || last->compute == FB_I64)
      continue;
    head = take_part (program, group, 0, n);
    if (!accepts (tuner, head->program, as_written))
      end = n;
  }
  for (guint n = end; n-- > 1 && !first && !tuner->has_met_crash;) {
    g_autoptr (FbGroup) tail = NULL;

    if (((FbPrim *)group->prims->pdata[n - 1])->node == ((FbPrim *)group->prims->pdata[n])->node)
      continue;
    tail = take_part (program, group, n, end);
    if (!accepts (tuner, tail->program, as_written))
      first = n;
  }
  part = take_part (program, group, first, end);
  nodes = fb_group_nodes (part);
  fb_json_set (json, "nodes", fb_json_strings ((const char *const *)nodes->pdata, (int)nodes->len));
  if (part->prims->len < group->prims->len && !ask (tuner, part->program, as_written, &refusal))
    fb_json_set (json, "why", fb_json_string (refusal->message));
}

FbWhole *
fb_whole_new (FbTuner *tuner, const FbPlan *plan)
{
  FbWhole *whole = g_new0 (FbWhole, 1);

  whole->groups[0] = fb_group_whole (tuner->request->program, TRUE);
  whole->groups[1] = fb_plan_whole (plan);
  whole->choices = g_array_new (FALSE, FALSE, sizeof (FbChoice));
  for (int i = 0; i < 2; i++) {
    FbChoice choice = { .filter = { .cudnn = TRUE, .first_pick = TRUE } };

    if (!whole->groups[i]->cudnn)
      continue;
    whole->tunings[i] = choice.tuning = fb_tuner_whole_tuning (tuner, whole->groups[i]);
    if (!fb_is_fatal_to_cudnn (tuner->gpu, whole->groups[i]->program, NULL))
      g_array_append_val (whole->choices, choice);
  }
  return whole;
}

void
fb_whole_free (FbWhole *whole)
{
  fb_group_free (whole->groups[0]);
  fb_group_free (whole->groups[1]);
  g_array_unref (whole->choices);
  g_free (whole);
}

/* What a program that takes the heuristics' first pick would get. */
static JsonObject *
judge_whole (FbTuner *tuner, const FbGroup *group, const FbTuning *tuning, gboolean as_written)
{
  JsonObject *json =
    fb_json_object ("accepted", fb_json_bool (FALSE), "correct", fb_json_null (), NULL);
  g_autoptr (GError) error = NULL;

  if (!tuning || tuning->refusal) {
    fb_json_set (json, "why", fb_json_string (tuning ? tuning->refusal : group->why));
    if (group->program && !tuner->has_met_crash) {
      find_smallest_refused (tuner, group, as_written, json);
      fb_explain_fixes (tuner, group, as_written, json);
    }
    return json;
  }
  FB_EACH (FbCandidate, c, tuning->candidates) {
    if (!fb_candidate_is_cudnn (c) || c->state == FB_CANDIDATE_REFUSED)
      continue;
    fb_json_set (json, "accepted", fb_json_bool (TRUE));
    if (c->state != FB_CANDIDATE_UNTRIED)
      fb_json_set (json, "correct", fb_json_bool (c->state == FB_CANDIDATE_OK));
    if (c->why)
      fb_json_set (
        json, "why",
        fb_json_take_string (g_strdup_printf ("with its first pick, %s, %s", c->id, c->why)));
    else if (fb_is_fatal_to_cudnn (tuner->gpu, group->program, &error))
      fb_json_set (json, "why", fb_json_string (error->message));
    return json;
  }
  if (!fb_tuning_has_cudnn (tuning, &error))
    fb_json_set (json, "why", fb_json_string (error->message));
  return json;
}

void
fb_whole_report (const FbWhole *whole, FbTuner *tuner, JsonObject *report)
{
  for (int i = 0; i < 2; i++)
    fb_json_set (
      report, i ? "whole_graph" : "as_written",
      fb_json_from_object (judge_whole (tuner, whole->groups[i], whole->tunings[i], !i)));
}
