#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli.h"
#include "graph/file.h"
#include "interop/frontend/import/import.h"
#include "interop/import-model.h"
#include "table.h"

#include <errno.h>
#include <glib-unix.h>
#include <stdio.h>
#include <unistd.h>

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

static FbDims *
read_dims (char **arguments, GError **error)
{
  g_autoptr (FbDims) dims = fb_dims_new ();

  for (; arguments && *arguments; arguments++) {
    g_auto (GStrv) sides = g_strsplit (*arguments, "=", 2);
    FbFraction value = { 0, 1 };

    if (g_strv_length (sides) != 2 || !fb_expr_evaluate (sides[1], NULL, &value, NULL)
        || value.den != 1 || value.num < 1 || value.num > G_MAXINT32) {
      g_autofree char *shown = fb_format_excerpt (*arguments);

      fb_fail (error, FB_ERROR_USAGE, "--dim takes NAME=N with N from 1 up, and not \"%s\"", shown);
      return NULL;
    }
    fb_dims_set (dims, g_strstrip (sides[0]), value);
  }
  return g_steal_pointer (&dims);
}

typedef struct {
  FbModelImport import;
  FbImportedModel *imported;
  GError *error;
  GMainLoop *loop;
} ModelJob;

static void
show_progress (const char *text, double fraction, gpointer data)
{
  fprintf (stderr, "\r%s: %d%%\033[K", text, (int)(100 * fraction));
}

static gboolean
on_interrupt (gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_imported (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_REMOVE;
}

static gpointer
work (gpointer data)
{
  ModelJob *job = data;

  job->imported = fb_import_model (&job->import, &job->error);
  g_idle_add (on_imported, job->loop);
  return NULL;
}

/* On a thread, so that Ctrl+C can cancel it and leave no half-written file. */
static FbImportedModel *
import_interruptibly (const FbModelImport *import, GError **error)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  ModelJob job = { *import, .loop = loop };
  guint watches[] = { g_unix_signal_add (SIGINT, on_interrupt, cancellable),
                      g_unix_signal_add (SIGTERM, on_interrupt, cancellable) };

  job.import.cancellable = cancellable;
  job.import.progress = isatty (STDERR_FILENO) ? show_progress : NULL;

  GThread *thread = g_thread_new ("import", work, &job);
  g_main_loop_run (loop);
  g_thread_join (thread);
  for (gsize i = 0; i < G_N_ELEMENTS (watches); i++)
    g_source_remove (watches[i]);
  if (job.import.progress)
    fputs ("\r\033[K", stderr);
  if (g_error_matches (job.error, G_IO_ERROR, G_IO_ERROR_CANCELLED)) {
    g_clear_error (&job.error);
    fb_fail (error, FB_ERROR_INVALID, "The import was cancelled, and nothing was written");
  } else if (job.error) {
    g_propagate_error (error, job.error);
  }
  return job.imported;
}

static void
print_model (const FbImportedModel *imported, const char *output)
{
  g_autofree char *count = fb_format_count (imported->n_parameters);
  g_autofree char *quoted = g_shell_quote (output);
  const char *separator = "Dimensions: ";

  printf ("Wrote %s: %u nodes, %u blocks, %s parameters.\n", output, imported->n_nodes,
          imported->n_blocks, count);
  if (imported->weights_path)
    printf ("Wrote %s.\n", imported->weights_path);
  FB_JSON_EACH_MEMBER (name, value, imported->dims) {
    printf ("%s%s = %" G_GINT64_FORMAT, separator, name, fb_json_as_int (value, 0));
    separator = ", ";
  }
  printf ("%sOpen it with: fuseboard %s\n", imported->dims ? ".\n" : "", quoted);
}

static gboolean
import_model (FbCli *cli, const char *output, GError **error)
{
  g_autoptr (FbDims) dims = read_dims (cli->dims, error);
  g_autoptr (FbImportedModel) imported =
    dims ? import_interruptibly (&(FbModelImport){ cli->path, output, dims }, error) : NULL;
  gboolean is_whole = TRUE;

  if (!imported)
    return FALSE;
  while (imported->diagnostics->len > 0) {
    FbDiagnostic *diagnostic = g_ptr_array_steal_index (imported->diagnostics, 0);

    is_whole &= diagnostic->severity != FB_SEVERITY_ERROR;
    fb_cli_add_diagnostic (cli, diagnostic);
  }
  fb_json_push (cli->report, "files", fb_json_take_string (g_filename_display_name (output)));
  if (imported->weights_path)
    fb_json_push (cli->report, "files",
                  fb_json_take_string (g_filename_display_name (imported->weights_path)));
  if (imported->dims)
    fb_json_set (cli->report, "dims", fb_json_from_object (json_object_ref (imported->dims)));
  if (!cli->json)
    print_model (imported, output);
  return is_whole;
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
    { "dim", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->dims, "Set a dimension of a model",
      "NAME=N" },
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
  if (fb_is_model_file (cli->path)) {
    if (only_list || number || g_str_equal (output, "-"))
      return fb_fail (
        error, FB_ERROR_USAGE,
        "a model is one graph with a file of weights: --list, --graph and -o - are for logs");
    return import_model (cli, output, error);
  }
  if (cli->dims)
    return fb_fail (error, FB_ERROR_USAGE, "--dim is for a .pt2 or an ONNX model");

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
  .summary = "Read a .pt2 or ONNX model, cudnn-frontend JSON, or a log of cuDNN's calls",
  .run = run_import,
};
