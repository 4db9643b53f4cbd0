#include "worker/server/health.h"

#include "base/text.h"
#include "graph/flatten.h"
#include "graph/gradients.h"
#include "worker/server/health-gradients.h"

/* Whose doing a wire's NaN or infinity is. The way back takes the highest on offer. */
typedef enum {
  CLEAN,
  WRITTEN, /* a constant's, or made of constants alone */
  MASKED,  /* infinities that were written, in a tensor that has computed values too */
  BAD,
} Taint;

typedef struct {
  const FbStats *stats;
  Taint taint;
} Port;

typedef struct {
  Port ports[FB_MAX_OUTPUTS];
  gboolean is_constant;
} Findings;

JsonObject *
fb_stats_to_json (const FbStats *stats, JsonObject *object)
{
  fb_json_set (object, "min", fb_json_number (stats->min));
  fb_json_set (object, "max", fb_json_number (stats->max));
  fb_json_set (object, "mean", fb_json_number (stats->mean));
  fb_json_set (object, "nan", fb_json_int (stats->nan));
  fb_json_set (object, "inf", fb_json_int (stats->inf));
  return object;
}

/* Every "path:port" that has a type, and then @with_gradients those. */
static GStrv
list_wires (FbWork *work, gboolean with_gradients, GError **error)
{
  FbGraph *graph = fb_work_lock_document (work, error);
  if (!graph)
    return NULL;

  g_autoptr (JsonObject) report = fb_graph_report (graph);
  g_autoptr (GStrvBuilder) wires = g_strv_builder_new ();
  FB_JSON_EACH_MEMBER (wire, type, fb_json_get_object (report, "tensors"))
    g_strv_builder_add (wires, wire);

  g_autoptr (GPtrArray) gradients =
    with_gradients ? fb_list_gradient_wires (fb_graph_get_flat (graph)) : g_ptr_array_new ();
  FB_EACH (char, wire, gradients)
    g_strv_builder_add (wires, wire);
  fb_work_unlock (work);
  return g_strv_builder_end (wires);
}

static FbProgram *
expand_wires (FbWork *work, gboolean with_gradients, GStrv *wires, GError **error)
{
  g_strfreev (*wires);
  *wires = list_wires (work, with_gradients, error);
  return *wires ? fb_work_expand (work, (const char *const *)*wires, error) : NULL;
}

static const Port *
port_on (GHashTable *findings, const FbWire *wire)
{
  static const Port unknown = { 0 };
  const Findings *of_source = g_hash_table_lookup (findings, wire->from);

  return of_source && wire->from_slot >= 0 ? &of_source->ports[wire->from_slot] : &unknown;
}

/* The first wire into @node with the highest taint, or NULL if all are clean. */
static const FbWire *
find_worst_wire (GHashTable *findings, const FbNode *node)
{
  const FbWire *worst = NULL;

  for (int i = 0; i < node->n_wires; i++) {
    const FbWire *wire = &node->wires[i];
    if ((!node->bypass || wire->slot == node->op->bypass)
        && port_on (findings, wire)->taint > (worst ? port_on (findings, worst)->taint : CLEAN))
      worst = wire;
  }
  return worst;
}

static gboolean
is_written_out (const FbNode *node)
{
  JsonObject *fill = fb_json_as_object (fb_node_get_attr (node, "fill"));
  const char *kind = fb_json_get_string (fill, fb_json_find_key (fill, "kind"), "");

  return g_ascii_strcasecmp (kind, "values") == 0 || g_ascii_strcasecmp (kind, "constant") == 0;
}

static void
judge (GHashTable *findings, const FbNode *node, Findings *own)
{
  const FbWire *worst = find_worst_wire (findings, node);
  Taint inherited = worst ? port_on (findings, worst)->taint : CLEAN;

  own->is_constant = node->op == &fb_op_constant || node->n_wires > 0;
  for (int i = 0; i < node->n_wires; i++) {
    const Findings *of_source = g_hash_table_lookup (findings, node->wires[i].from);
    own->is_constant &= of_source && of_source->is_constant;
  }
  for (Port *port = own->ports; port < own->ports + FB_MAX_OUTPUTS; port++) {
    if (!port->stats || port->stats->nan + port->stats->inf == 0)
      port->taint = CLEAN;
    else if (own->is_constant && (node->n_wires == 0 || inherited == WRITTEN))
      port->taint = WRITTEN;
    else if (port->stats->nan == 0
             && (inherited == WRITTEN || inherited == MASKED || is_written_out (node)))
      port->taint = MASKED;
    else
      port->taint = BAD;
  }
}

/* From each node of the flat graph to its Findings. */
static GHashTable *
judge_all (FbGraph *flat, const char *const *wires, const FbStats *stats)
{
  GHashTable *findings = g_hash_table_new_full (NULL, NULL, NULL, g_free);

  for (guint i = 0; wires[i]; i++) {
    int slot = 0;
    FbNode *node =
      strchr (wires[i], FB_GRADIENT_MARK) ? NULL : fb_graph_find_port (flat, wires[i], &slot, NULL);
    if (!node || slot >= FB_MAX_OUTPUTS)
      continue;
    if (!g_hash_table_contains (findings, node))
      g_hash_table_insert (findings, node, g_new0 (Findings, 1));
    ((Findings *)g_hash_table_lookup (findings, node))->ports[slot].stats = &stats[i];
  }
  FB_EACH (FbNode, node, fb_graph_get_order (flat)) {
    /* An `output`, also one of a block, has what its one wire has. */
    if (node->op == &fb_op_output && node->n_wires == 1
        && !g_hash_table_contains (findings, node)) {
      Findings *own = g_new0 (Findings, 1);
      own->ports[0].stats = port_on (findings, &node->wires[0])->stats;
      g_hash_table_insert (findings, node, own);
    }
    if (g_hash_table_contains (findings, node))
      judge (findings, node, g_hash_table_lookup (findings, node));
  }
  return findings;
}

static FbDiagnostic *
blame (const FbNode *node, int slot, const FbStats *stats, const FbNode *result)
{
  FbType index = *fb_node_get_type (node, slot);
  gint64 count = stats->nan > 0 ? stats->nan : stats->inf;
  gboolean is_half = index.dtype == FB_F16;

  fb_type_unravel (fb_node_get_type (node, slot),
                   stats->nan > 0 ? stats->first_nan : stats->first_inf, index.shape);
  g_autofree char *many = fb_format_count (count), *place = fb_type_format_shape (&index);
  FbDiagnostic *warning = fb_diagnostic_new (
    FB_SEVERITY_WARNING, node->id,
    "The NaN or infinity in %s begins here: %s %s %s, the first at %s.", result->id, many,
    count == 1 ? "cell is" : "cells are", stats->nan > 0 ? "NaN" : "infinite", place);
  if (is_half && stats->nan == 0 && node->n_wires > 0)
    fb_diagnostic_set_fix (warning, "f16 ends at 65504: would bf16 or f32 do?");
  return warning;
}

/* NULL if no result holds a NaN or an infinity, but for written ones. */
static FbDiagnostic *
find_first_bad (FbGraph *flat, GHashTable *findings, GHashTable *by_name)
{
  g_autoptr (GPtrArray) results = fb_graph_list_outputs (flat);
  FbWire at = { 0 };

  FB_EACH (FbNode, result, results)
    if (port_on (findings, &(FbWire){ .from = result })->taint
        > MAX (port_on (findings, &at)->taint, WRITTEN))
      at.from = result;
  if (!at.from)
    return NULL;

  const FbNode *result = at.from;
  for (const FbWire *wire;
       (wire = find_worst_wire (findings, at.from)) && port_on (findings, wire)->taint > WRITTEN;)
    at = *wire;
  const FbStats *stats = port_on (findings, &at)->stats;
  FbDiagnostic *backward = fb_blame_backward (at.from, result->id, by_name);
  g_assert (stats);
  return backward ? backward : blame (at.from, at.from_slot, stats, result);
}

JsonObject *
fb_check_health (FbWork *work, const FbEvaluator *evaluator, GError **error)
{
  g_auto (GStrv) wires = NULL;
  /* A wire on the way may have no gradient, where none of the graph's own needs it. */
  g_autoptr (FbProgram) program = expand_wires (work, TRUE, &wires, NULL);
  if (!program)
    program = expand_wires (work, FALSE, &wires, error);
  if (!program)
    return NULL;

  g_autofree FbStats *stats = g_new0 (FbStats, program->results->len + 1);
  FbStagedRun run = { program, "Checking every tensor", .keeps_inputs = TRUE };
  fb_round_results (program);

  FbGraph *flat =
    fb_summarise_in_stages (evaluator, run, stats, error) ? fb_work_lock (work, error) : NULL;
  if (!flat)
    return NULL;

  g_autoptr (GHashTable) findings = judge_all (flat, (const char *const *)wires, stats);
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  for (guint i = 0; wires[i]; i++)
    g_hash_table_insert (by_name, wires[i], &stats[i]);
  g_autoptr (FbDiagnostic) warning = find_first_bad (flat, findings, by_name);
  fb_work_unlock (work);

  JsonObject *health = json_object_new ();
  JsonNode *first_bad = warning ? fb_json_string (warning->node) : fb_json_null ();
  for (guint i = 0; wires[i]; i++)
    json_object_set_object_member (health, wires[i],
                                   fb_stats_to_json (&stats[i], json_object_new ()));
  fb_json_set (health, "first_bad", json_node_copy (first_bad));

  JsonObject *report =
    fb_json_object ("health", fb_json_from_object (health), "first_bad", first_bad, NULL);
  if (warning)
    fb_json_push (report, "diagnostics", fb_json_from_object (fb_diagnostic_to_json (warning)));
  return report;
}
