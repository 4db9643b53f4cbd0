/* Seeded random edits. After each, inference must equal that of the saved text read afresh, and the
 * "changed" signal must have named every node that differs. Undo must retrace the same bytes. */
#include "graph/expand.h"
#include "helpers.h"

#define N_SEEDS 8
#define N_EDITS 400

typedef struct {
  FbGraph *graph;
  GRand *rand;
  GHashTable *shown; /* each node's description when the signal last named it */
} Trial;

#define PICK(trial, ...)                                                                           \
  ((const char *[]){ __VA_ARGS__ })[roll (trial, G_N_ELEMENTS (((const char *[]){ __VA_ARGS__ })))]

static int
roll (Trial *trial, guint sides)
{
  return g_rand_int_range (trial->rand, 0, (int)sides);
}

static FbNode *
pick_node (Trial *trial)
{
  GPtrArray *nodes = fb_graph_get_nodes (trial->graph);

  return nodes->pdata[roll (trial, nodes->len)];
}

/* Mostly one with a type, or else little would ever be valid. */
static FbNode *
pick_source (Trial *trial)
{
  FbNode *node = pick_node (trial);

  for (int tries = 0; tries < 8 && !fb_node_get_type (node, 0); tries++)
    node = pick_node (trial);
  return node;
}

static char *
describe (const FbNode *node)
{
  GString *out = g_string_new (NULL);

  g_string_printf (out, "%s %s state %d:", node->id, node->op_name, node->state);
  for (int slot = 0; slot < FB_MAX_OUTPUTS; slot++)
    if (fb_node_get_type (node, slot)) {
      g_autoptr (JsonNode) type =
        fb_json_from_object (fb_type_to_json (fb_node_get_type (node, slot)));

      fb_json_append (out, type);
    }
  for (int i = 0; i < node->n_wires; i++)
    g_string_append_printf (out, " %d<%s:%d", node->wires[i].slot,
                            node->wires[i].from ? node->wires[i].source : "?",
                            node->wires[i].from_slot);
  FB_EACH (FbDiagnostic, diagnostic, node->diagnostics) {
    g_autoptr (JsonNode) json = fb_json_from_object (fb_diagnostic_to_json (diagnostic));

    fb_json_set (fb_json_as_object (json), "line", NULL);
    fb_json_append (out, json);
  }
  return g_string_free (out, FALSE);
}

static void
follow_change (FbGraph *graph, const FbChange *change, Trial *trial)
{
  FB_EACH (FbNode, node, change->removed)
    g_assert_true (g_hash_table_remove (trial->shown, node));
  FB_EACH (FbNode, node, change->added)
    g_assert_true (g_hash_table_insert (trial->shown, node, describe (node)));
  FB_EACH (FbNode, node, change->changed)
    g_assert_false (g_hash_table_insert (trial->shown, node, describe (node)));
}

/* Returns the saved text. */
static char *
assert_consistent (Trial *trial)
{
  char *text = fb_graph_serialize (trial->graph);
  g_autoptr (FbGraph) fresh = fb_graph_parse (text, -1, NULL, NULL);
  GPtrArray *nodes = fb_graph_get_nodes (trial->graph);

  g_assert_cmpuint (g_hash_table_size (trial->shown), ==, nodes->len);
  for (guint i = 0; i < nodes->len; i++) {
    FbNode *node = nodes->pdata[i], *twin = fb_graph_get_nodes (fresh)->pdata[i];
    g_autofree char *found = describe (node), *expected = describe (twin);

    g_assert_cmpstr (found, ==, expected);
    g_assert_cmpstr (g_hash_table_lookup (trial->shown, node), ==, expected);
    g_assert_cmpint (node->n_uses, ==, twin->n_uses);
  }
  return text;
}

static void
wire_any (Trial *trial, FbNode *to, int slot)
{
  g_autofree char *port = fb_port_name (to->op->inputs, slot);

  fb_graph_connect (trial->graph, pick_source (trial), roll (trial, 6) == 0, to, port, NULL);
}

static void
add_node (Trial *trial)
{
  const char *name = PICK (trial, "input", "input", "constant", "add", "mul", "neg", "softmax",
                           "matmul", "transpose", "select", "concat", "output", "no_such_op");
  const char *attrs = g_str_equal (name, "input")      ? "{'shape': ['M', 'N']}"
                      : g_str_equal (name, "constant") ? "{'value': 2}"
                      : g_str_equal (name, "concat")   ? "{'axis': 0}"
                                                       : "{}";
  FbNode *node = fb_graph_add (trial->graph, name, NULL, fb_test_object ("%s", attrs));

  for (int slot = 0; node->op && node->op->inputs[slot].name; slot++)
    if (!node->op->inputs[slot].optional)
      wire_any (trial, node, slot);
}

static void
set_attr (Trial *trial, FbNode *node)
{
  const char *name = "dtype", *value = PICK (trial, "'bf16'", "'f64'", "'i32'", "'wrong'");

  if (node->op == &fb_op_input && roll (trial, 2)) {
    name = "shape";
    value = PICK (trial, "['M', 'M']", "['N', 'M']", "[1]", "[4, 4]", "['M/2', 'N']");
  } else if (node->op == &fb_op_constant) {
    name = "value";
    value = PICK (trial, "2", "2.0", "true", "'M'", "[1, 2, 3, 4]");
  }
  fb_graph_set_attr (trial->graph, node, name, roll (trial, 4) ? fb_test_json ("%s", value) : NULL);
}

/* What only a file can hold: a duplicate id, a cycle, a wire from nowhere, an unknown key. */
static void
damage (Trial *trial, FbNode *node)
{
  const char *key = PICK (trial, "id", "inputs", "inputs", "op", "colour", "position");
  const char *id = pick_node (trial)->id;
  JsonNode *value = g_str_equal (key, "inputs")
                      ? fb_test_json ("{'x': '%s%s'}", id, PICK (trial, "", "", "_2", ":max"))
                    : g_str_equal (key, "op")
                      ? fb_json_string (PICK (trial, "neg", "softmax", "nope"))
                      : fb_json_string (id);

  fb_graph_set_node_key (trial->graph, node, key, value);
}

static void
edit (Trial *trial)
{
  FbGraph *graph = trial->graph;
  guint n_nodes = fb_graph_get_nodes (graph)->len;
  FbNode *node = n_nodes ? pick_node (trial) : NULL,
         *pair[] = { node, node ? pick_node (trial) : NULL };
  const FbDiagnostic *problem = node && node->diagnostics->len ? node->diagnostics->pdata[0] : NULL;
  const FbWire *wire = node && node->n_wires ? &node->wires[roll (trial, node->n_wires)] : NULL;
  int kind = !node ? 0 : n_nodes > 30 ? 4 : roll (trial, 20);
  g_autofree char *text = NULL;

  if (kind < 4)
    add_node (trial);
  else if (kind == 4)
    fb_graph_remove (graph, pair, 2, roll (trial, 2));
  else if (kind < 7 && node->op && node->op->inputs[0].name)
    wire_any (trial, node, roll (trial, fb_port_count (node->op->inputs)));
  else if (kind == 7 && wire)
    fb_graph_disconnect (graph, node, wire->port);
  else if (kind == 8 && wire)
    fb_graph_splice (graph, pair[1], node, wire->port, NULL);
  else if (kind < 11)
    set_attr (trial, node);
  else if (kind == 11)
    fb_graph_set_dim (graph, PICK (trial, "M", "N"), fb_json_int (roll (trial, 4) ? 4 : 3), NULL);
  else if (kind == 12)
    fb_graph_rename (graph, node, PICK (trial, "a", "b", "neg_2", "input", "ü"), NULL);
  else if (kind == 13)
    fb_graph_set_bypass (graph, node, !node->bypass);
  else if (kind == 14)
    damage (trial, node);
  else if (kind == 15)
    g_ptr_array_unref (fb_graph_paste (graph, text = fb_graph_copy (graph, pair, 2), 9, 9, NULL));
  else if (kind == 16)
    fb_graph_set_box (graph, roll (trial, 2), roll (trial, 2),
                      roll (trial, 2) ? &(FbBox){ "t" } : NULL);
  else if (problem && problem->fixes)
    fb_graph_apply_fix (graph, fb_json_as_object (fb_json_at (problem->fixes, 0)), NULL);
  else
    fb_graph_move (graph, node, roll (trial, 900), roll (trial, 900));
}

static void
assert_text (Trial *trial, const char *expected)
{
  g_autofree char *text = assert_consistent (trial);

  g_assert_cmpstr (text, ==, expected);
}

static void
test_random_edits (gconstpointer seed)
{
  g_autoptr (FbGraph) graph = fb_test_graph ("{'fuseboard': 1, 'dims': {'M': 4, 'N': 4}}");
  g_autoptr (GRand) rand = g_rand_new_with_seed (GPOINTER_TO_UINT (seed));
  g_autoptr (GHashTable) shown = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GPtrArray) texts = g_ptr_array_new_with_free_func (g_free); /* after each step */
  Trial trial = { graph, rand, shown };
  guint n_results = 0;

  g_signal_connect (graph, "changed", G_CALLBACK (follow_change), &trial);
  g_ptr_array_add (texts, assert_consistent (&trial));
  for (int i = 0; i < N_EDITS; i++) {
    g_autofree char *label = g_strdup_printf ("%d", i);
    g_autoptr (FbProgram) program = NULL;

    if (roll (&trial, 12) == 0 && fb_graph_undo (graph))
      g_ptr_array_set_size (texts, (int)texts->len - 1);
    fb_graph_begin (graph, label, NULL);
    for (int count = roll (&trial, 4) ? 1 : 3; count > 0; count--)
      edit (&trial);
    fb_graph_end (graph);
    if (g_strcmp0 (fb_graph_get_undo_label (graph), label) == 0)
      g_ptr_array_add (texts, assert_consistent (&trial));
    else
      assert_text (&trial, texts->pdata[texts->len - 1]);
    program = fb_graph_expand (graph, NULL);
    n_results += program->results->len;
  }
  g_assert_cmpuint (texts->len, >, N_EDITS / 2);
  g_assert_cmpuint (n_results, >, 0);

  for (guint i = texts->len - 1; i > 0; i--) {
    g_assert_true (fb_graph_undo (graph));
    assert_text (&trial, texts->pdata[i - 1]);
  }
  g_assert_false (fb_graph_is_modified (graph));
  /* A step that was undone last of all may still wait behind these. */
  for (guint i = 1; i < texts->len; i++)
    g_assert_true (fb_graph_redo (graph));
  assert_text (&trial, texts->pdata[texts->len - 1]);
}

void
add_random_edit_tests (void)
{
  for (guint seed = 1; seed <= N_SEEDS; seed++) {
    g_autofree char *path = g_strdup_printf ("/edit/random/%u", seed);

    g_test_add_data_func (path, GUINT_TO_POINTER (seed), test_random_edits);
  }
}
