#include "worker/server/insights.h"

#include "ir/builder.h"

#include <math.h>

/* An FP8 node's results, each reduced along the last axis alone: the host finishes in f64. */
enum { SATURATED, FLUSHED, GAP_NORM, GAP_MAX, EXACT_NORM, AMAX, N_FIGURES };

typedef struct {
  char *node;
  gboolean is_moe;
  guint first_result;
  FbDtype dtype; /* FP8: of the node's result */
  gint64 count;  /* FP8: cells; MoE: rows */
  gint64 n_experts;
  gboolean is_product;
  char *scale_node;
} Subject;

struct _FbInsights {
  GPtrArray *subjects;
  FbProgram *program;
};

/* Copies a program twice over: as it is, and with no computed value rounded to FP8. */
typedef struct {
  FbBuilder *b;
  FbValue **plain, **exact; /* by the ids of the source's values */
  guint n_results;
} Twin;

static void
subject_free (Subject *subject)
{
  g_free (subject->node);
  g_free (subject->scale_node);
  g_free (subject);
}

static gboolean
is_op (const FbNode *node, const char *name)
{
  return node->op && !node->bypass && g_str_equal (node->op->name, name);
}

/* Whether each cell of its result is a cell of an operand, as it was. */
static gboolean
only_moves (const FbPrim *prim)
{
  switch (prim->kind) {
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
  case FB_PRIM_VIEW:
  case FB_PRIM_CONCAT:
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
  case FB_PRIM_SORT:
  case FB_PRIM_BITCAST:
    return TRUE;
  case FB_PRIM_SCATTER:
    return !prim->params.adds;
  case FB_PRIM_POINTWISE:
    return prim->params.pointwise.fn == FB_FN_IDENTITY
           && prim->operands[0]->type.dtype == prim->outputs[0]->type.dtype;
  case FB_PRIM_INDEX:
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
  case FB_PRIM_MATMUL:
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
  case FB_PRIM_SCAN:
  case FB_PRIM_ATTENTION:
  case FB_PRIM_ROUTING:
  case FB_PRIM_ATTENTION_BACKWARD:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_GROUPED_WEIGHTS:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  return FALSE;
}

static gboolean
rounds_to_fp8 (const FbPrim *prim)
{
  return !only_moves (prim) && prim->outputs[0] && fb_dtype_is_fp8 (prim->outputs[0]->type.dtype);
}

static Subject *
find_subject (FbGraph *graph, const FbPrim *prim)
{
  const FbNode *node = fb_graph_find (graph, prim->node);
  gboolean is_moe = prim->kind == FB_PRIM_GROUPED_MATMUL || prim->kind == FB_PRIM_ROUTING;
  gboolean is_product = node && is_op (node, "matmul_fp8");

  if (!node || !(is_moe || is_product || rounds_to_fp8 (prim)))
    return NULL;

  const FbWire *scale =
    is_product ? fb_node_get_wire (node, fb_port_find (node->op->inputs, "scale_c")) : NULL;
  Subject *subject = g_new (Subject, 1);
  *subject = (Subject){ .node = g_strdup (node->id),
                        .is_moe = is_moe,
                        .is_product = is_product,
                        .scale_node = scale && scale->from ? g_strdup (scale->from->id) : NULL };
  return subject;
}

static void
repeat (Twin *twin, const FbPrim *prim, FbValue *const *from, FbValue **to, gboolean widen)
{
  g_autofree FbValue **operands = g_new0 (FbValue *, prim->n_operands + 1);

  for (int i = 0; i < prim->n_operands; i++)
    operands[i] = prim->operands[i] ? from[prim->operands[i]->id] : NULL;
  if (prim->kind == FB_PRIM_VIEW) {
    to[0] = fb_builder_repeat_view (twin->b, prim, operands[0]);
    return;
  }

  FbPrim *copy = fb_builder_repeat (twin->b, prim, operands);
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    to[slot] = copy->outputs[slot];
    if (widen && to[slot] && fb_dtype_is_fp8 (to[slot]->type.dtype))
      to[slot]->type.dtype = FB_F32;
  }
}

static void
copy_twice (Twin *twin, const FbProgram *source)
{
  FB_EACH (FbPrim, prim, source->prims) {
    g_autofree FbValue **plain = g_new0 (FbValue *, prim->n_outputs);
    g_autofree FbValue **exact = g_new0 (FbValue *, prim->n_outputs);
    gboolean differs = rounds_to_fp8 (prim);

    for (int i = 0; i < prim->n_operands; i++)
      differs |= prim->operands[i]
                 && twin->plain[prim->operands[i]->id] != twin->exact[prim->operands[i]->id];
    repeat (twin, prim, twin->plain, plain, FALSE);
    if (differs)
      repeat (twin, prim, twin->exact, exact, TRUE);
    for (int slot = 0; slot < prim->n_outputs; slot++)
      if (prim->outputs[slot]) {
        twin->plain[prim->outputs[slot]->id] = plain[slot];
        twin->exact[prim->outputs[slot]->id] = differs ? exact[slot] : plain[slot];
      }
  }
}

static void
add_result (Twin *twin, FbValue *value)
{
  g_autofree char *name = g_strdup_printf ("%u", twin->n_results++);
  fb_builder_add_result (twin->b, name, value);
}

static void
add_figure (Twin *twin, FbReduceMode mode, FbValue *x)
{
  add_result (twin, fb_reduce (twin->b, mode, x, 1U << (x->type.rank - 1)));
}

/* @amax is the product's own, or NULL. */
static void
add_fp8 (Twin *twin, Subject *subject, const FbValue *result, const FbValue *amax)
{
  FbBuilder *b = twin->b;
  const FbValue *base = result->base;
  FbValue *rounded = twin->plain[base->id];
  g_autofree FbValue **before = g_new0 (FbValue *, base->prim->n_outputs);

  before[0] = rounded;
  if (rounds_to_fp8 (base->prim))
    repeat (twin, base->prim, twin->plain, before, TRUE);
  subject->dtype = base->type.dtype;
  subject->count = fb_type_count (&base->type);

  /* A product answers for its operands' rounding too, and any other node only for its own. */
  FbValue *exact = subject->is_product ? twin->exact[base->id] : before[0];
  FbValue *gap = fb_binary (b, FB_FN_SUB, rounded, exact);
  FbValue *zero = fb_real (b, FB_F32, 0);
  FbValue *limit = fb_real (b, FB_F32, fb_dtype_max (subject->dtype));

  add_figure (twin, FB_REDUCE_SUM,
              fb_binary (b, FB_FN_GT, fb_unary (b, FB_FN_ABS, before[0]), limit));
  add_figure (twin, FB_REDUCE_SUM,
              fb_binary (b, FB_FN_AND, fb_binary (b, FB_FN_NE, before[0], zero),
                         fb_binary (b, FB_FN_EQ, rounded, zero)));
  add_figure (twin, FB_REDUCE_NORM2, gap);
  add_figure (twin, FB_REDUCE_AMAX, gap);
  add_figure (twin, FB_REDUCE_NORM2, exact);
  add_figure (twin, FB_REDUCE_AMAX, amax ? twin->plain[amax->id] : before[0]);
}

static void
add_moe (Twin *twin, Subject *subject, const FbValue *result)
{
  const FbPrim *prim = result->prim;

  /* Its expansion may end in a view or a conversion. */
  while (prim->kind != FB_PRIM_GROUPED_MATMUL && prim->kind != FB_PRIM_ROUTING)
    prim = prim->operands[0]->prim;

  gboolean routes = prim->kind == FB_PRIM_ROUTING;
  const FbType *shape = &prim->operands[routes ? 0 : 1]->type;
  subject->n_experts = shape->shape[routes ? 1 : 0];
  subject->count =
    routes ? shape->shape[0] * prim->params.grouped.top_k : prim->outputs[0]->type.shape[0];
  add_result (twin, twin->plain[(routes ? prim->outputs[0] : prim->operands[2])->id]);
}

static FbProgram *
build_program (GPtrArray *subjects, const FbProgram *source)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  Twin twin = { b, g_new0 (FbValue *, source->values->len),
                g_new0 (FbValue *, source->values->len) };
  FbResult **result = (FbResult **)source->results->pdata;

  copy_twice (&twin, source);
  FB_EACH (Subject, subject, subjects) {
    const FbValue *value = (*result++)->value;

    fb_builder_set_node (b, subject->node);
    subject->first_result = twin.n_results;
    if (subject->is_moe)
      add_moe (&twin, subject, value);
    else
      add_fp8 (&twin, subject, value, subject->is_product ? (*result++)->value : NULL);
  }
  g_free (twin.plain);
  g_free (twin.exact);
  return fb_builder_finish (b, FALSE);
}

FbInsights *
fb_insights_new (FbWork *work, const FbProgram *run)
{
  g_autoptr (GPtrArray) subjects = g_ptr_array_new_with_free_func ((GDestroyNotify)subject_free);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  FbGraph *graph = fb_work_lock (work, NULL);
  const char *last = "";

  if (!graph)
    return NULL;
  FB_EACH (FbPrim, prim, run->prims) {
    Subject *subject = g_str_equal (prim->node, last) ? NULL : find_subject (graph, prim);
    if (!subject)
      continue;
    last = subject->node;
    g_ptr_array_add (subjects, subject);
    g_strv_builder_add (builder, subject->node);
    if (subject->is_product) {
      g_autofree char *amax = g_strconcat (subject->node, ":amax_c", NULL);
      g_strv_builder_add (builder, amax);
    }
  }
  fb_work_unlock (work);

  g_auto (GStrv) wires = g_strv_builder_end (builder);
  g_autoptr (FbProgram) source =
    subjects->len ? fb_work_expand (work, (const char *const *)wires, NULL) : NULL;
  if (!source)
    return NULL;

  FbInsights *insights = g_new (FbInsights, 1);
  insights->program = build_program (subjects, source);
  insights->subjects = g_steal_pointer (&subjects);
  return insights;
}

void
fb_insights_free (FbInsights *insights)
{
  g_ptr_array_unref (insights->subjects);
  fb_program_free (insights->program);
  g_free (insights);
}

const FbProgram *
fb_insights_get_program (FbInsights *insights)
{
  return insights->program;
}

static double
finish_figure (const FbTensor *partial, int figure)
{
  gboolean is_max = figure == GAP_MAX || figure == AMAX,
           is_norm = figure == GAP_NORM || figure == EXACT_NORM;
  double total = 0;

  for (gint64 i = 0, n = fb_type_count (&partial->type); i < n; i++) {
    double x = fb_tensor_get (partial, i);
    total = !is_max ? total + (is_norm ? x * x : x) : x > total || isnan (x) ? x : total;
  }
  return is_norm ? sqrt (total) : total;
}

static JsonObject *
report_fp8 (const Subject *subject, FbTensor *const *partials)
{
  double figures[N_FIGURES];

  for (int i = 0; i < N_FIGURES; i++)
    figures[i] = finish_figure (partials[i], i);

  double scale = fb_dtype_max (subject->dtype) / figures[AMAX];
  gboolean has_scale = fb_dtype_is_fp8 (subject->dtype) && isnormal ((float)scale);
  return fb_json_object (
    "dtype", fb_json_string (fb_dtype_name (subject->dtype)), "count", fb_json_int (subject->count),
    "saturated", fb_json_real (figures[SATURATED] / (double)subject->count), "flushed",
    fb_json_real (figures[FLUSHED] / (double)subject->count), "rel_l2",
    fb_json_real (figures[GAP_NORM] == 0 ? 0 : figures[GAP_NORM] / figures[EXACT_NORM]), "max_abs",
    fb_json_real (figures[GAP_MAX]), "amax", fb_json_real (figures[AMAX]),
    /* A step down, lest the largest value pass the limit through the scale's own rounding. */
    "scale", has_scale ? fb_json_real (nextafterf ((float)scale, 0)) : fb_json_null (),
    "scale_node", subject->scale_node ? fb_json_string (subject->scale_node) : fb_json_null (),
    NULL);
}

static JsonObject *
report_moe (const Subject *subject, const FbTensor *offsets)
{
  gint64 *rows = g_new0 (gint64, subject->n_experts);
  gint64 n_groups = fb_type_count (&offsets->type), most = 0, empty = 0;

  for (gint64 g = 0; g < n_groups; g++)
    rows[g % subject->n_experts] +=
      (g + 1 < n_groups ? fb_tensor_get_int (offsets, g + 1) : subject->count)
      - fb_tensor_get_int (offsets, g);
  for (gint64 e = 0; e < subject->n_experts; e++) {
    most = MAX (most, rows[e]);
    empty += rows[e] == 0;
  }

  JsonNode *list = fb_json_ints (rows, (int)subject->n_experts);
  g_free (rows);
  return fb_json_object (
    "rows", list, "imbalance",
    fb_json_real ((double)most * (double)subject->n_experts / (double)subject->count), "empty",
    fb_json_int (empty), NULL);
}

gboolean
fb_insights_report (FbInsights *insights, FbBackend *backend, GPtrArray *tensors,
                    JsonObject *report, GError **error)
{
  g_autoptr (GPtrArray) on_host = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  FB_EACH (FbTensor, tensor, tensors) {
    FbTensor *copy = backend->download (backend, tensor, error);
    if (!copy)
      return FALSE;
    g_ptr_array_add (on_host, copy);
  }
  FB_EACH (Subject, subject, insights->subjects) {
    FbTensor *const *results = (FbTensor **)on_host->pdata + subject->first_result;
    const char *key = subject->is_moe ? "moe" : "fp8";

    if (!fb_json_get (report, key))
      json_object_set_object_member (report, key, json_object_new ());
    json_object_set_object_member (fb_json_get_object (report, key), subject->node,
                                   subject->is_moe ? report_moe (subject, results[0])
                                                   : report_fp8 (subject, results));
  }
  return TRUE;
}
