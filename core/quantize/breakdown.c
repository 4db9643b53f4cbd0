#include "quantize/breakdown.h"

#include "graph/block.h"
#include "worker/client/totals.h"

#include <math.h>
#include <string.h>

/* The names of the rows that the node at @path counts for: each instance that it lies in, with a
 * star for the pass, and then itself. */
static GStrv
list_rows (FbGraph *graph, const char *path)
{
  g_auto (GStrv) steps = g_strsplit (path, "/", -1);
  g_autoptr (GStrvBuilder) rows = g_strv_builder_new ();
  g_autoptr (GString) name = g_string_new (NULL);

  for (char **step = steps; graph && *step; step++) {
    const FbNode *node = fb_graph_find (graph, *step);
    JsonNode *repeat = node && node->block ? fb_node_get_attr (node, "repeat") : NULL;

    g_string_append_printf (name, "%s%s", name->len ? "/" : "", *step);
    if (repeat && !JSON_NODE_HOLDS_NULL (repeat) && step[1]) {
      g_string_append (name, "/*");
      step++;
    }
    g_strv_builder_add (rows, name->str);
    graph = node ? node->block : NULL;
  }
  return g_strv_builder_end (rows);
}

static void
add_to (JsonObject *row, const char *key, const char *side, double value)
{
  if (side && !fb_json_get (row, key))
    json_object_set_object_member (
      row, key, fb_json_object ("a", fb_json_int (0), "b", fb_json_int (0), NULL));

  JsonObject *holder = side ? fb_json_get_object (row, key) : row;
  double sum = fb_json_get_real (holder, side ? side : key, 0) + value;
  fb_json_set (holder, side ? side : key, fb_json_number (round (sum * 1000) / 1000));
}

static void
add_products (JsonObject *rows, const FbSearch *search, const gboolean *picked)
{
  for (guint i = 0; i < search->products->len; i++) {
    const FbProduct *product = search->products->pdata[i];
    g_auto (GStrv) names = list_rows (search->graph, product->path);

    for (int depth = 0; names[depth]; depth++) {
      if (!fb_json_get (rows, names[depth]))
        json_object_set_object_member (rows, names[depth],
                                       fb_json_object ("depth", fb_json_int (depth), NULL));

      JsonObject *row = fb_json_get_object (rows, names[depth]);
      add_to (row, "products", NULL, 1);
      add_to (row, "quantized", NULL, picked[i]);
      add_to (row, "weight_bytes", "a", (double)fb_product_count_bytes (product, NULL));
      add_to (row, "weight_bytes", "b",
              (double)fb_product_count_bytes (product, picked[i] ? search->recipe : NULL));
    }
  }
}

/* A block that has one product says all that the product's row would. */
static void
drop_only_products (JsonObject *rows, const FbSearch *search)
{
  FB_EACH (FbProduct, product, search->products) {
    g_auto (GStrv) names = list_rows (search->graph, product->path);
    guint count = g_strv_length (names);
    JsonObject *own = fb_json_get_object (rows, names[count - 1]);

    if (count > 1 && own
        && fb_json_get_int (own, "products", 0)
             == fb_json_get_int (fb_json_get_object (rows, names[count - 2]), "products", 0))
      fb_json_set (rows, names[count - 1], NULL);
  }
}

/* The path in @graph of a node of its quantised copy. A new node's id is its product's and more. */
static char *
find_original (FbGraph *graph, const char *path)
{
  g_autofree char *name = fb_path_flatten (path);
  char *found = fb_graph_find_flat_name (graph, name);

  for (char *dot = strrchr (name, '.'); dot && !found; dot = strrchr (name, '.')) {
    *dot = '\0';
    found = fb_graph_find_flat_name (graph, name);
  }
  return found;
}

static void
add_times (JsonObject *rows, FbGraph *graph, const FbTrialRun *run, const char *side)
{
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (run->report, "groups")) {
    const char *own = fb_group_get_main_node (run->graph, group);
    g_autofree char *path = own ? find_original (graph, own) : NULL;
    g_auto (GStrv) names = list_rows (graph, path ? path : "");

    for (char **name = names; *name; name++)
      if (fb_json_get (rows, *name))
        add_to (fb_json_get_object (rows, *name), "time_us", side, fb_group_get_time (group));
  }
}

static void
add_errors (JsonObject *rows, FbGraph *graph, JsonObject *nodes)
{
  FB_JSON_EACH_MEMBER (path, entry, nodes) {
    g_auto (GStrv) names = list_rows (graph, path);
    double error = fb_json_get_real (fb_json_as_object (entry), "rel_l2", 0);

    for (char **name = names; *name; name++) {
      JsonObject *row = fb_json_get_object (rows, *name);

      if (row)
        fb_json_set (row, "rel_l2",
                     fb_json_real (fmax (error, fb_json_get_real (row, "rel_l2", 0))));
    }
  }
}

JsonObject *
fb_search_break_down (const FbSearch *search, const gboolean *picked, const FbTrialRun *a,
                      const FbTrialRun *b, JsonObject *nodes)
{
  JsonObject *rows = json_object_new ();

  add_products (rows, search, picked);
  drop_only_products (rows, search);
  add_times (rows, search->graph, a, "a");
  add_times (rows, search->graph, b, "b");
  add_errors (rows, search->graph, nodes);
  return rows;
}
