/* Seeded random edits that change how a graph is written, and not what it computes. After each, the
 * numbers must be the same to the bit, the types those of the saved file, and the plan's groups
 * those of the flattened file. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "generate.h"
#include "graph/block.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "graph/flatten.h"
#include "plan/plan.h"
#include "support/support.h"

#include <string.h>

#define N_GRAPHS 40
#define N_NESTED_TRIALS 8
#define N_EDITS 25

typedef struct {
  FbGraph *graph;
  GRand *rand;
  GHashTable *expected; /* each result's tensor, by name */
  guint n_grouped, n_dissolved;
} Trial;

static guint
roll (Trial *trial, guint sides)
{
  return (guint)g_rand_int_range (trial->rand, 0, (int)sides);
}

static gpointer
pick (Trial *trial, GPtrArray *array)
{
  return array->len ? array->pdata[roll (trial, array->len)] : NULL;
}

static FbGraph *
pick_graph (Trial *trial)
{
  FbGraph *block = roll (trial, 3) ? pick (trial, fb_graph_get_blocks (trial->graph)) : NULL;

  return block ? block : trial->graph;
}

static FbNode *
pick_instance (Trial *trial)
{
  FbGraph *block = pick (trial, fb_graph_get_blocks (trial->graph));
  g_autoptr (GPtrArray) instances = block ? fb_block_list_instances (block) : NULL;

  return instances ? pick (trial, instances) : NULL;
}

/* Most of a stretch of the order, which is seldom refused. */
static void
group (Trial *trial)
{
  FbGraph *graph = pick_graph (trial);
  GPtrArray *order = fb_graph_get_order (graph);
  g_autoptr (GPtrArray) chosen = g_ptr_array_new ();
  guint first = roll (trial, order->len), end = first + 1 + roll (trial, 6);

  for (guint i = first; i < MIN (end, order->len); i++)
    if (roll (trial, 8))
      g_ptr_array_add (chosen, order->pdata[i]);
  trial->n_grouped += !!fb_graph_group (graph, (FbNode **)chosen->pdata, chosen->len, NULL, NULL);
}

static void
dissolve (Trial *trial)
{
  FbNode *instance = pick_instance (trial);
  g_autoptr (GPtrArray) added =
    instance ? fb_graph_dissolve (instance->graph, instance, NULL) : NULL;

  trial->n_dissolved += added != NULL;
}

static void
make_unique (Trial *trial)
{
  FbNode *instance = pick_instance (trial);

  if (instance)
    fb_graph_make_unique (instance->graph, instance);
}

static void
rename_something (Trial *trial)
{
  FbGraph *graph = pick_graph (trial);
  FbNode *node = pick (trial, fb_graph_get_nodes (graph));
  g_autofree char *name = g_strdup_printf ("n%u", roll (trial, 1000000));

  if (graph != trial->graph && roll (trial, 3) == 0)
    fb_block_rename (graph, name, NULL);
  else if (graph != trial->graph || node->op != &fb_op_output)
    fb_graph_rename (graph, node, name, NULL);
}

static void
undo (Trial *trial)
{
  for (guint count = 1 + roll (trial, 3); count > 0; count--)
    fb_graph_undo (trial->graph);
  if (roll (trial, 2))
    fb_graph_redo (trial->graph);
}

static FbGraph *
reopen (FbGraph *graph)
{
  g_autofree char *text = fb_graph_serialize (graph);

  return fb_graph_parse (text, -1, NULL, NULL);
}

static void
save_or_flatten (Trial *trial)
{
  g_autoptr (FbGraph) old = trial->graph;

  trial->graph = roll (trial, 4) ? reopen (old) : fb_graph_flatten (old, NULL);
}

static void
check_numbers (Trial *trial, const FbProgram *program)
{
  g_autoptr (GPtrArray) tensors = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  gboolean is_first = g_hash_table_size (trial->expected) == 0;

  for (guint i = 0; i < tensors->len; i++) {
    const char *name = ((FbResult *)program->results->pdata[i])->name;
    const FbTensor *found = tensors->pdata[i],
                   *expected = g_hash_table_lookup (trial->expected, name);

    if (is_first)
      g_hash_table_insert (trial->expected, g_strdup (name),
                           fb_tensor_view (found, &found->type, 0));
    else
      g_assert_true (fb_type_equal (&found->type, &expected->type)
                     && fb_compare (found, expected, 0).max_abs == 0);
  }
  g_assert_cmpuint (tensors->len, ==, g_hash_table_size (trial->expected));
}

static char *
list_groups (const FbProgram *program)
{
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  GString *text = g_string_new (NULL);

  FB_EACH (FbGroup, group, plan->groups) {
    g_autoptr (GPtrArray) nodes = fb_group_nodes (group);

    g_string_append_printf (text, "\n%s", group->key ? group->key : "view");
    FB_EACH (const char, node, nodes)
      g_string_append_printf (text, " %s", node);
  }
  return g_strdelimit (g_string_free (text, FALSE), "/", '.');
}

static char *
list_types (FbGraph *graph)
{
  g_autoptr (JsonObject) report = fb_graph_report (graph);

  return fb_json_format (fb_json_get (report, "tensors"), FB_JSON_LINE);
}

static void
check (Trial *trial)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (FbGraph) flat = fb_graph_flatten (trial->graph, &error);

  g_assert_no_error (error);
  g_autoptr (FbGraph) saved = reopen (trial->graph), flat_file = reopen (flat);
  g_autoptr (FbProgram) program = fb_graph_expand (trial->graph, NULL);
  g_autoptr (FbProgram) flat_program = fb_graph_expand (flat_file, NULL);
  g_autofree char *types = list_types (trial->graph), *saved_types = list_types (saved);
  g_autofree char *groups = list_groups (program), *flat_groups = list_groups (flat_program);

  g_assert_cmpstr (types, ==, saved_types);
  g_assert_cmpstr (groups, ==, flat_groups);
  check_numbers (trial, program);
}

/* Takes @graph. */
static void
run_trial (Trial *trial, FbGraph *graph)
{
  static void (*const edits[]) (
    Trial *) = { group,          group,       group, group, dissolve,
                 dissolve,       make_unique, undo,  undo,  rename_something,
                 save_or_flatten };

  trial->graph = graph;
  trial->expected =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)fb_tensor_free);
  fb_graph_clear_history (graph);
  check (trial);
  for (int i = 0; i < N_EDITS; i++) {
    edits[roll (trial, G_N_ELEMENTS (edits))](trial);
    check (trial);
  }
  g_hash_table_unref (trial->expected);
  g_object_unref (trial->graph);
}

/* Gives the random inputs seeds and the results nodes, so that neither hangs on a name. */
static void
fix_ends (FbGraph *graph)
{
  g_autoptr (GPtrArray) results = fb_graph_list_outputs (graph);
  int seed = 0;

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph)) {
    JsonObject *fill = fb_json_as_object (fb_node_get_attr (node, "fill"));
    const char *kind = fb_json_get_string (fill, "kind", NULL);

    if (node->op != &fb_op_input
        || (kind && !g_strv_contains (FB_CHOICES ("normal", "uniform"), kind)))
      continue;
    fill = fb_json_copy (fill);
    fb_json_set (fill, "kind", fb_json_string (kind ? kind : "uniform"));
    fb_json_set (fill, "seed", fb_json_int (seed++));
    fb_graph_set_attr (graph, node, "fill", fb_json_from_object (fill));
  }
  FB_EACH (FbNode, node, results)
    if (node->op != &fb_op_output)
      fb_graph_connect (graph, node, 0, fb_graph_add (graph, "output", NULL, NULL), "x", NULL);
}

static void
test_random_graphs (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  Trial trial = { .rand = rand };

  for (guint number = 0; number < N_GRAPHS; number++) {
    g_autoptr (JsonObject) file = fb_random_graph (rand, number);
    g_autofree char *text = fb_json_format_object (file, FB_JSON_LINE);
    FbGraph *graph = fb_graph_parse (text, -1, NULL, NULL);

    fix_ends (graph);
    run_trial (&trial, graph);
  }
  g_assert_cmpuint (trial.n_grouped, >, 4 * N_GRAPHS);
  g_assert_cmpuint (trial.n_dissolved, >, N_GRAPHS);
}

/* It has repeats within repeats, carries, `pass`, dimensions that hide others, and paths. */
static void
test_nested_graph (void)
{
  g_autofree char *path = fb_test_source ("tests/app/version-1/graphs/blocks-nested.fuse.json");
  g_autoptr (GRand) rand = g_rand_new_with_seed (2);
  Trial trial = { .rand = rand };

  for (int i = 0; i < N_NESTED_TRIALS; i++)
    run_trial (&trial, fb_graph_load (path, NULL));
  g_assert_cmpuint (trial.n_dissolved, >, N_NESTED_TRIALS);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/random/blocks/random-graphs", test_random_graphs);
  g_test_add_func ("/random/blocks/nested-graph", test_nested_graph);
  return g_test_run ();
}
