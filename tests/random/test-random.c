/* Random graphs without a GPU: the CPU back end, the planner, and the test's own worth. */
#include "agree.h"
#include "base/error.h"
#include "cpu/cpu.h"
#include "graph/file.h"
#include "plan/memory.h"
#include "plan/peak.h"
#include "property.h"
#include "replay.h"

#define USUAL_COUNT 1000

static gboolean
refuse_some (const FbGroup *group, gpointer share, GError **error)
{
  return g_str_hash (group->key) % 100 >= GPOINTER_TO_UINT (share)
         || fb_fail (error, FB_ERROR_REFUSED, "refused by the test");
}

static char *
find_uncovered (const FbProgram *program, const FbPlan *plan)
{
  g_autoptr (GHashTable) covered = g_hash_table_new (g_str_hash, g_str_equal);

  FB_EACH (FbGroup, group, plan->groups) {
    g_autoptr (GPtrArray) nodes = fb_group_nodes (group);

    FB_EACH (char, node, nodes)
      g_hash_table_add (covered, node);
    if (group->program && !group->cudnn && !group->why)
      return g_strdup ("a group is not cuDNN's, and does not say why");
  }
  FB_EACH (FbPrim, prim, program->prims) {
    gboolean only_places = FALSE; /* an `output`, whose layout its producer may take on */

    FB_EACH (FbResult, result, program->results)
      only_places |= g_str_equal (result->name, prim->node) && !result->value->port;
    if (!fb_prim_is_source (prim) && !only_places && !g_hash_table_contains (covered, prim->node))
      return g_strdup_printf ("%s stands in no group", prim->node);
  }
  return NULL;
}

typedef struct {
  const FbValue *value; /* NULL for a workspace */
  FbHome home;
  gint64 size;
} Write;

static gboolean
is_intact (const GArray *writes, const FbValue *value)
{
  const Write *own = NULL;

  for (guint i = 0; i < writes->len; i++) {
    const Write *w = &g_array_index (writes, Write, i);

    if (own && w->home.owner == own->home.owner && w->home.offset < own->home.offset + own->size
        && own->home.offset < w->home.offset + w->size)
      return FALSE;
    own = w->value == value->base ? w : own;
  }
  return TRUE;
}

/* A group may write before it has read, so what it reads must outlast its own writes too. */
static char *
find_overwritten (const FbPlan *plan)
{
  g_autofree gint64 *workspaces = g_new (gint64, plan->groups->len + 1);
  g_autoptr (GArray) writes = g_array_new (FALSE, FALSE, sizeof (Write));

  for (guint i = 0; i < plan->groups->len; i++)
    workspaces[i] = 1 + i % 3 * 1000;

  g_auto (FbMemoryMap) map = fb_memory_map (plan, workspaces);
  g_auto (FbPeak) peak = fb_plan_find_peak (plan, workspaces);
  gint64 unexplained = peak.bytes - map.block - map.results;

  FB_EACH (FbValue, value, peak.values)
    unexplained -= fb_prim_is_source (value->prim) ? fb_type_span (&value->type) : 0;
  if (unexplained > 0)
    return g_strdup ("more is alive at the peak than the plan has memory for");
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];

    FB_EACH (FbValue, y, group->outputs) {
      Write w = { y, map.homes[y->id], fb_type_span (&y->type) };

      if (w.home.offset + w.size > (w.home.owner ? fb_type_span (&w.home.owner->type) : map.block))
        return g_strdup_printf ("%s does not fit in its memory", y->prim->node);
      g_array_append_val (writes, w);
    }
    g_array_append_vals (writes, &(Write){ NULL, { NULL, map.workspaces[i] }, workspaces[i] }, 1);
    for (int side = 0; side < 2; side++)
      FB_EACH (FbValue, value, side ? group->outputs : group->inputs)
        if (!is_intact (writes, value))
          return g_strdup_printf ("%s is overwritten", value->prim->node);
  }
  FB_EACH (FbResult, result, plan->program->results)
    if (!is_intact (writes, result->value))
      return g_strdup_printf ("the result %s is overwritten", result->name);
  return NULL;
}

static char *
check_plan (const FbOracle *oracle, FbGrouping grouping, guint refused_percent)
{
  g_autoptr (FbPlan) plan =
    fb_plan_new_full (oracle->program, grouping, refuse_some, GUINT_TO_POINTER (refused_percent));
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) found = fb_plan_replay (plan, NULL, &error);
  g_autofree char *problem = found ? fb_oracle_judge (oracle, found) : g_strdup (error->message);

  for (guint i = 0; found && !problem && i < found->len; i++)
    if (!fb_type_equal (&((FbTensor *)found->pdata[i])->type,
                        &fb_program_result (oracle->program, i)->type))
      problem = g_strdup ("a result has another type");
  if (!problem)
    problem = find_uncovered (oracle->program, plan);
  if (!problem)
    problem = find_overwritten (plan);
  return problem
           ? g_strdup_printf ("plan %d with %u%% refused: %s", grouping, refused_percent, problem)
           : NULL;
}

static char *
holds_on_cpu (const FbOracle *oracle, gpointer data)
{
  g_autoptr (GPtrArray) found = fb_cpu_run (oracle->program, FB_CPU_AS_TYPED, NULL, NULL);
  char *problem = fb_oracle_judge (oracle, found);

  for (guint refused = 0; !problem && refused <= 100; refused += 50)
    problem = check_plan (oracle, FB_GROUPING_CUDNN, refused);
  if (!problem)
    problem = check_plan (oracle, FB_GROUPING_PLAIN, 0);
  return problem ? problem : check_plan (oracle, FB_GROUPING_WIDEST, 50);
}

static void
test_plans (void)
{
  fb_for_all_graphs (USUAL_COUNT, holds_on_cpu, NULL, NULL);
}

static void
note_features (FbGraph *graph, GHashTable *seen)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph)) {
    const FbType *type = fb_node_get_type (node, 0);
    const char *op = node->op->name;

    g_hash_table_add (seen, g_strdup (op));
    g_hash_table_add (seen, g_strdup_printf ("rank %d", type->rank));
    g_hash_table_add (seen, g_strdup_printf ("%s %s", op, fb_dtype_name (type->dtype)));
    FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (node->record, "attrs")) {
      g_hash_table_add (seen, g_strdup_printf ("%s %s", op, name));
      g_hash_table_add (seen, g_strdup_printf ("%s %s", op, fb_json_as_string (value, "")));
    }
    for (int i = 0; i < node->n_wires; i++) {
      const FbWire *wire = &node->wires[i];

      g_hash_table_add (seen, g_strdup_printf ("%s %s", op, wire->port));
      g_hash_table_add (seen, g_strdup_printf ("%s %s", wire->from->op->name,
                                               wire->from->op->outputs[wire->from_slot].name));
      if (g_str_equal (op, "add") && !fb_type_same_shape (type, fb_wire_get_type (wire)))
        g_hash_table_add (seen, g_strdup ("add broadcast"));
    }
  }
}

static void
expect_seen (GHashTable *seen, const char *what, const char *detail)
{
  g_autofree char *feature = g_strjoin (" ", what, detail, NULL);

  if (!g_hash_table_contains (seen, feature)) {
    g_test_message ("no graph has %s", feature);
    g_test_fail ();
  }
}

static void
test_coverage (void)
{
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (guint number = 0; number < USUAL_COUNT; number++) {
    g_autoptr (FbOracle) oracle = NULL;
    g_autoptr (JsonObject) file = fb_random_case (number, &oracle);
    g_autofree char *text = fb_json_format_object (file, FB_JSON_LINE);
    g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, NULL, NULL);

    g_assert_cmpuint (fb_graph_get_nodes (graph)->len, >=, 3);
    g_assert_cmpuint (fb_graph_get_nodes (graph)->len, <=, 15);
    note_features (graph, seen);
  }

  for (const FbOp *const *op = fb_ops; *op; op++) {
    if (*op == &fb_op_block || *op == &fb_op_argument)
      continue;
    expect_seen (seen, (*op)->name, NULL);
    for (const FbPort *port = (*op)->inputs; port->name; port++)
      expect_seen (seen, (*op)->name, port->variadic ? "x2" : port->name);
    for (const FbPort *port = (*op)->outputs; port->name; port++)
      expect_seen (seen, (*op)->name, port->name);
    for (const FbAttr *attr = (*op)->attrs; attr->name; attr++) {
      if (attr->kind != FB_ATTR_DTYPE && attr->kind != FB_ATTR_REAL)
        expect_seen (seen, (*op)->name, attr->name);
      for (const char *const *choice = attr->choices; choice && *choice; choice++)
        expect_seen (seen, (*op)->name, *choice);
    }
  }
  for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++) {
    expect_seen (seen, "input", fb_dtype_name (dtype));
    expect_seen (seen, "cast", fb_dtype_name (dtype));
  }
  for (int rank = 1; rank <= FB_MAX_RANK; rank++)
    expect_seen (seen, "rank", (char[]){ (char)('0' + rank), 0 });
  expect_seen (seen, "add", "broadcast");
}

/* The bounds are worth something only if a single wrong cell exceeds them. */
static void
test_notices_one_cell (void)
{
  guint missed = 0;

  for (guint number = 0; number < 200; number++) {
    g_autoptr (FbOracle) oracle = NULL;
    json_object_unref (fb_random_case (number, &oracle));
    g_autoptr (GPtrArray) found = fb_cpu_run (oracle->program, FB_CPU_WIDE, NULL, NULL);
    FbTensor *last = found->pdata[found->len - 1];
    gint64 cell = fb_type_count (&last->type) / 2;
    double value = fb_tensor_get (last, cell),
           slip = MAX (fabs (value), fb_test_magnitude (last)) / 2;

    fb_tensor_set (last, cell,
                   !fb_dtype_is_float (last->type.dtype) || !isfinite (value) || slip == 0
                     ? value == 0
                     : value - copysign (slip, value));
    g_autofree char *problem = fb_oracle_judge (oracle, found);
    missed += problem == NULL;
  }
  g_assert_cmpuint (missed, <=, 2);
}

static char *
has_no_softmax (const FbOracle *oracle, gpointer data)
{
  FB_EACH (FbPrim, prim, oracle->program->prims)
    if (prim->kind == FB_PRIM_SOFTMAX && !prim->operands[1] && prim->outputs[0]
        && prim->outputs[0]->port)
      return g_strdup ("it has one");
  return NULL;
}

static void
test_shrinks (void)
{
  for (guint number = 0;; number++) {
    g_autoptr (FbOracle) oracle = NULL;
    g_autoptr (JsonObject) file = fb_random_case (number, &oracle);
    g_autofree char *problem = has_no_softmax (oracle, NULL);

    if (problem && fb_json_length (fb_json_get_array (file, "nodes")) >= 10) {
      g_autoptr (JsonObject) small = fb_shrink (file, has_no_softmax, NULL);

      g_assert_cmpuint (fb_json_length (fb_json_get_array (small, "nodes")), ==, 2);
      return;
    }
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/random/plans", test_plans);
  g_test_add_func ("/random/coverage", test_coverage);
  g_test_add_func ("/random/notices-one-cell", test_notices_one_cell);
  g_test_add_func ("/random/shrinks", test_shrinks);
  return g_test_run ();
}
