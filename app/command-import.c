#include "base/error.h"
#include "base/file.h"
#include "cli.h"
#include "graph/file.h"
#include "interop/frontend/import/import.h"
#include "table.h"

#include <errno.h>
#include <stdio.h>

static void
list_graphs (FbCli *cli, GPtrArray *graphs, gboolean aloud)
{
  g_autoptr (FbTable) table =
    fb_table_new (">graph", ">line", ">times", "operations", "inputs", NULL);
  for (guint i = 0; i < graphs->len; i++) {
    const FbFoundGraph *found = graphs->pdata[i];
    fb_json_push (cli->report, "graphs",
                  fb_json_from_object (fb_json_object (
                    "line", fb_json_int (found->line), "times", fb_json_int (found->repeats), "ops",
                    fb_json_string (found->ops), "inputs", fb_json_string (found->inputs), NULL)));
    fb_table_take (table, g_strdup_printf ("%u", i + 1));
    fb_table_take (table, g_strdup_printf ("%u", found->line));
    fb_table_take (table, g_strdup_printf ("%u", found->repeats));
    fb_table_add (table, found->ops);
    fb_table_add (table, found->inputs);
  }
  if (aloud && !cli->json)
    fb_table_print (table);
}

/* The import has succeeded even so: a graph that is wrong is just what one wants to look at. */
static void
report_faults (FbCli *cli, FbGraph *graph)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if (node->op && node->state == FB_NODE_ERROR) {
      const FbDiagnostic *fault = node->diagnostics->pdata[0];
      fb_cli_add_diagnostic (
        cli, fb_diagnostic_new (FB_SEVERITY_WARNING, node->id, "%s", fault->message));
    }
}

static gboolean
import_graph (FbCli *cli, const FbFoundGraph *found, GPtrArray *warnings, const char *output,
              GError **error)
{
  g_autoptr (FbGraph) graph = fb_import_graph (found, warnings, error);
  if (!graph) {
    g_prefix_error (error, "%s, line %u: ", cli->path, found->line);
    return FALSE;
  }
  while (warnings->len > 0)
    fb_cli_add_diagnostic (cli, g_ptr_array_steal_index (warnings, 0));
  report_faults (cli, graph);
  if (g_str_equal (output, "-")) {
    g_autofree char *text = fb_graph_serialize (graph);
    return (fputs (text, stdout) >= 0 && fflush (stdout) == 0)
           || fb_fail (error, FB_ERROR_INVALID, "stdout cannot be written: %s", g_strerror (errno));
  }
  if (!fb_graph_write (graph, output, error))
    return FALSE;

  fb_json_push (cli->report, "files", fb_json_take_string (g_filename_display_name (output)));
  g_autofree char *quoted = g_shell_quote (output);
  if (!cli->json)
    printf ("Wrote %s: %s.\nWhat cuDNN makes of it: fuseboard plan %s\n", output, found->ops,
            quoted);
  return TRUE;
}

static gboolean
run_import (FbCli *cli, GError **error)
{
  g_autofree char *output = NULL;
  gboolean only_list = FALSE;
  int number = 0;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The graph file to write, or - for stdout",
      "GRAPH" },
    { "graph", 0, 0, G_OPTION_ARG_INT, &number, "Which one, where a log holds several", "N" },
    { "list", 0, 0, G_OPTION_ARG_NONE, &only_list, "Only list the graphs that the file holds" },
    G_OPTION_ENTRY_NULL,
  };

  if (!fb_cli_parse (cli, FB_CLI_PLAIN, entries, error))
    return FALSE;
  if (!output && !only_list)
    return fb_fail (error, FB_ERROR_USAGE, "-o must name the graph file to write");
  if (cli->json && g_strcmp0 (output, "-") == 0)
    return fb_fail (error, FB_ERROR_USAGE, "--json and -o - cannot share stdout");
  if (output && fb_file_is_same (cli->path, output))
    return fb_fail (error, FB_ERROR_USAGE, "-o names the file to import, which would be lost");

  g_autoptr (GPtrArray) warnings =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  g_autoptr (GPtrArray) graphs = fb_import_scan_file (cli->path, warnings, error);
  if (!graphs)
    return FALSE;
  while (warnings->len > 0)
    fb_cli_add_diagnostic (cli, g_ptr_array_steal_index (warnings, 0));

  if (number == 0 && graphs->len == 1)
    number = 1;
  gboolean is_chosen = number >= 1 && (guint)number <= graphs->len;
  list_graphs (cli, graphs, only_list || !is_chosen);
  if (only_list)
    return TRUE;
  if (!is_chosen)
    return fb_fail (error, FB_ERROR_USAGE, "%s holds %u %s: choose with --graph N", cli->path,
                    graphs->len, graphs->len == 1 ? "graph" : "graphs");
  return import_graph (cli, graphs->pdata[number - 1], warnings, output, error);
}

const FbCommand fb_command_import = {
  .name = "import",
  .operand = "FILE",
  .summary = "Read cudnn-frontend JSON, or a log of the frontend, cuDNN or PyTorch",
  .run = run_import,
};
