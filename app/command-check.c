#include "base/text.h"
#include "cli.h"
#include "graph/block.h"
#include "table.h"

#include <stdio.h>
#include <string.h>

static char *
describe_layout (const FbType *type)
{
  g_autoptr (JsonNode) strides = NULL;
  g_autofree char *list = NULL;

  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_CHANNELS_LAST; layout++)
    if (fb_type_has_layout (type, layout))
      return g_strdup (fb_layout_name (layout));
  strides = fb_json_ints (type->strides, type->rank);
  list = fb_json_format (strides, FB_JSON_LINE);
  return g_strconcat ("strides ", list, NULL);
}

typedef struct {
  FbTable *table;
  GHashTable *seen; /* for the path of each repeat, how that of its first pass goes on: "/0/" */
  guint n_nodes;    /* of the flat graph */
} Listing;

/* The passes of a repeat mostly have the same types, so its later ones are left to --json. */
static gboolean
is_in_later_pass (const char *path, GHashTable *seen)
{
  for (const char *slash = strchr (path, '/'); slash; slash = strchr (slash + 1, '/')) {
    g_autofree char *instance = g_strndup (path, slash - path);
    const char *first = g_hash_table_lookup (seen, instance);

    if (first && !g_str_has_prefix (slash, first))
      return TRUE;
  }
  return FALSE;
}

static char *
describe_op (const FbNode *node, gint64 n_passes)
{
  if (node->bypass)
    return g_strdup ("(bypassed)");
  if (!node->block)
    return g_strdup (node->op->name);
  if (n_passes == 0)
    return g_strconcat ("block ", fb_block_get_name (node->block), NULL);
  return g_strdup_printf ("block %s × %" G_GINT64_FORMAT, fb_block_get_name (node->block),
                          n_passes);
}

static void
add_rows (const FbPlace *place, gpointer data)
{
  Listing *listing = data;
  const FbNode *node = place->node;
  gboolean is_port = node->graph != fb_graph_get_root (node->graph)
                     && (node->op == &fb_op_argument || node->op == &fb_op_output);
  gint64 first, count;

  listing->n_nodes += !is_port && !node->block;
  if (!node->op || is_port || is_in_later_pass (place->path, listing->seen))
    return;
  if (fb_place_get_passes (place, &first, &count))
    g_hash_table_insert (listing->seen, g_strdup (place->path),
                         g_strdup_printf ("/%" G_GINT64_FORMAT "/", first));
  else
    count = 0;
  for (int slot = 0; slot < MAX (fb_port_count (node->op->outputs), 1); slot++) {
    const FbType *type = fb_place_get_type (place, slot);

    if (!type)
      continue;
    fb_table_take (listing->table, g_strconcat (place->path, slot ? ":" : NULL,
                                                node->op->outputs[slot].name, NULL));
    fb_table_take (listing->table, slot ? NULL : describe_op (node, count));
    fb_table_add (listing->table, fb_dtype_name (type->dtype));
    fb_table_take (listing->table, fb_type_format_shape (type));
    fb_table_take (listing->table, describe_layout (type));
  }
}

/* Returns how many nodes the flat graph has. */
static guint
print_types (FbGraph *graph)
{
  g_autoptr (FbTable) table = fb_table_new ("tensor", "op", "dtype", "shape", "layout", NULL);
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  Listing listing = { table, seen };

  fb_graph_walk (graph, add_rows, &listing);
  fb_table_print (table);
  return listing.n_nodes;
}

static gboolean
run_check (FbCli *cli, GError **error)
{
  g_autoptr (FbGraph) graph = NULL;
  g_autoptr (GPtrArray) diagnostics = NULL;
  gboolean ok;

  if (!fb_cli_parse (cli, FB_CLI_OVERRIDES, NULL, error)
      || !(graph = fb_cli_load_graph (cli, error)))
    return FALSE;
  if (cli->json)
    return fb_cli_report_graph (cli, graph);

  diagnostics = fb_graph_list_diagnostics (graph);
  FB_EACH (FbDiagnostic, diagnostic, diagnostics)
    fb_json_push (cli->report, "diagnostics",
                  fb_json_from_object (fb_diagnostic_to_json (diagnostic)));
  ok = !fb_graph_has_errors (graph);

  guint n_nodes = print_types (graph);
  if (ok) {
    g_autofree char *count = fb_format_count (n_nodes);

    printf ("%s%s %s, no errors.\n", n_nodes ? "\n" : "", count, n_nodes == 1 ? "node" : "nodes");
  }
  return ok;
}

const FbCommand fb_command_check = {
  .name = "check",
  .operand = "GRAPH",
  .summary = "Infer every type and shape, without running anything",
  .run = run_check,
};
