#include "property.h"

#include "agree.h"
#include "generate.h"
#include "graph/file.h"

JsonObject *
fb_random_case (guint number, FbOracle **oracle)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (number);

  for (;;) {
    g_autoptr (JsonObject) file = fb_random_graph (rand, number);

    *oracle = fb_oracle_new (file);
    if (*oracle)
      return g_steal_pointer (&file);
  }
}

static FbGraph *
parse (JsonObject *file)
{
  g_autofree char *text = fb_json_format_object (file, FB_JSON_LINE);

  return fb_graph_parse (text, -1, NULL, NULL);
}

/* What leads to @last, or all if that is NULL, with a fresh input in the place of @cut, if any. */
static JsonObject *
excerpt (JsonObject *file, FbGraph *graph, FbNode *last, FbNode *cut)
{
  JsonObject *part = fb_json_copy (file);

  fb_json_set (part, "nodes", NULL);
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph)) {
    JsonObject *record = fb_json_copy (node->record);

    if (node == cut) {
      fb_json_set (record, "op", fb_json_string ("input"));
      fb_json_set (record, "inputs", NULL);
      fb_json_set (record, "note", fb_json_string ("exact"));
      fb_json_set (record, "attrs",
                   fb_json_from_object (fb_type_to_json (fb_node_get_type (node, 0))));
    }
    if (!last || fb_graph_depends_on (graph, last, node))
      fb_json_push (part, "nodes", fb_json_from_object (record));
    else
      json_object_unref (record);
  }
  return part;
}

static gboolean
breaks (JsonObject *file, FbProperty property, gpointer data)
{
  g_autoptr (FbOracle) oracle = fb_oracle_new (file);
  g_autofree char *problem = oracle ? property (oracle, data) : NULL;

  return problem != NULL;
}

JsonObject *
fb_shrink (JsonObject *file, FbProperty property, gpointer data)
{
  g_autoptr (FbGraph) whole = parse (file);
  GPtrArray *nodes = fb_graph_get_nodes (whole);
  g_autoptr (JsonObject) best = NULL;
  const char *last = NULL;

  /* The first node that is wrong, and then as few of those before it as will do. */
  for (guint i = 0; !last && i < nodes->len; i++) {
    FbNode *node = nodes->pdata[i];

    g_clear_pointer (&best, json_object_unref);
    best = excerpt (file, whole, node, NULL);
    if (node->n_wires && breaks (best, property, data))
      last = node->id;
  }
  if (!last)
    return json_object_ref (file);

  for (guint i = nodes->len; i-- > 0;) {
    g_autoptr (FbGraph) graph = parse (best);
    FbNode *cut = fb_graph_find (graph, ((FbNode *)nodes->pdata[i])->id);

    if (!cut || !cut->n_wires || g_str_equal (cut->id, last))
      continue;

    g_autoptr (JsonObject) severed = excerpt (best, graph, NULL, cut);
    g_autoptr (FbGraph) rest = parse (severed);
    g_autoptr (JsonObject) smaller = excerpt (severed, rest, fb_graph_find (rest, last), NULL);
    if (breaks (smaller, property, data)) {
      json_object_unref (best);
      best = g_steal_pointer (&smaller);
    }
  }
  return g_steal_pointer (&best);
}

static guint
setting (const char *name, guint fallback)
{
  const char *text = g_getenv (name);
  guint64 value = fallback;

  g_assert_true (!text || g_ascii_string_to_unsigned (text, 10, 0, G_MAXINT, &value, NULL));
  return (guint)value;
}

void
fb_for_all_graphs (guint usual_count, FbProperty property, gpointer data, gboolean *shrinking)
{
  guint first = setting ("FUSEBOARD_TEST_FIRST", 0), failures = 0, ran = 0;
  guint end = first + setting ("FUSEBOARD_TEST_GRAPHS", usual_count);

  for (guint number = first; number < end; number++) {
    if (!fb_test_in_shard (number))
      continue;

    g_autoptr (FbOracle) oracle = NULL;
    g_autoptr (JsonObject) file = fb_random_case (number, &oracle);
    if (shrinking) {
      *shrinking = FALSE;
      g_test_message ("graph %u", number); /* in case it takes the process down */
    }

    g_autofree char *problem = property (oracle, data);
    ran++;
    if (!problem)
      continue;

    g_test_message ("FAILED graph %u: %s", number, problem);
    if (shrinking)
      *shrinking = TRUE;
    g_autoptr (JsonObject) small =
      failures++ < 2 ? fb_shrink (file, property, data) : json_object_ref (file);
    g_autofree char *text = fb_json_format_object (small, FB_JSON_LINE);
    g_test_message ("%s", text);
  }
  g_test_message ("%u graphs ran, %u failed", ran, failures);
  if (failures)
    g_test_fail_printf ("%u of %u graphs failed", failures, ran);
}
