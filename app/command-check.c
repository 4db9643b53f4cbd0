#include "base/text.h"
#include "cli.h"
#include "table.h"

#include <stdio.h>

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

static void
print_types (FbGraph *graph)
{
  g_autoptr (FbTable) table = fb_table_new ("tensor", "op", "dtype", "shape", "layout", NULL);

  FB_EACH (FbNode, node, fb_graph_get_order (graph))
    for (int slot = 0; slot < FB_MAX_OUTPUTS; slot++) {
      const FbType *type = fb_node_get_type (node, slot);

      if (!type)
        continue;
      fb_table_take (table, slot == 0 ? g_strdup (node->id) : fb_node_format_port (node, slot));
      fb_table_add (table, slot > 0 ? NULL : node->bypass ? "(bypassed)" : node->op->name);
      fb_table_add (table, fb_dtype_name (type->dtype));
      fb_table_take (table, fb_type_format_shape (type));
      fb_table_take (table, describe_layout (type));
    }
  fb_table_print (table);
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

  print_types (graph);
  if (ok) {
    guint n_nodes = fb_graph_get_nodes (graph)->len;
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
