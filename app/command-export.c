#include "base/error.h"
#include "base/file.h"
#include "cli.h"
#include "graph/block.h"
#include "graph/flatten.h"
#include "interop/common/export.h"

#include <stdio.h>

typedef struct {
  char *format, *output, *target, *inputs, *engine, *inside;
  gboolean per_group, flatten;
  int group;
} Options;

static void
options_clear (Options *options)
{
  g_free (options->format);
  g_free (options->output);
  g_free (options->target);
  g_free (options->inputs);
  g_free (options->engine);
  g_free (options->inside);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, options_clear)

static gboolean
check_options (FbCli *cli, const Options *options, GError **error)
{
  if (!options->output)
    return fb_fail (error, FB_ERROR_USAGE, "-o must name the file to write, or - for stdout");
  if (g_str_equal (options->output, "-") && (cli->json || options->per_group))
    return fb_fail (error, FB_ERROR_USAGE, "-o - cannot share stdout with --json or --per-group");
  if (options->engine && options->group == 0)
    return fb_fail (error, FB_ERROR_USAGE, "--engine needs --group");
  return TRUE;
}

static void
keep_result (GObject *source, GAsyncResult *result, gpointer data)
{
  *(GAsyncResult **)data = g_object_ref (result);
}

/* Without cuDNN an export goes on, and says so, unless it was told whom to ask. */
static gboolean
ask_cudnn (FbExportRequest *request, const Options *options, GError **error)
{
  g_autofree char *device =
    options->target ? g_strconcat ("profile:", options->target, NULL) : NULL;
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) fault = NULL;

  fb_export_plan (request->graph, device, NULL, keep_result, &result);
  while (!result)
    g_main_context_iteration (NULL, TRUE);
  request->report = fb_export_plan_finish (result, &fault);
  if (request->report || (!device && options->group == 0 && fault->code == FB_ERROR_DEVICE))
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&fault));
  return FALSE;
}

static gboolean
choose_group (FbExportRequest *request, const Options *options, GError **error)
{
  JsonArray *groups = fb_json_get_array (request->report, "groups");
  JsonObject *group = fb_json_as_object (fb_json_at (groups, options->group - 1));

  request->group = fb_json_get_string (group, "key", NULL);
  if (!request->group)
    return fb_fail (error, FB_ERROR_USAGE,
                    "--group takes, with python or cpp, the number of a group that runs something. "
                    "`fuseboard plan` lists them");
  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group, "candidates"))
    if (g_strcmp0 (fb_json_get_string (candidate, "id", ""), options->engine) == 0)
      request->candidate = candidate;
  if (options->engine && !request->candidate)
    return fb_fail (error, FB_ERROR_USAGE,
                    "group %d has no engine %s. `fuseboard plan --candidates` lists them",
                    options->group, options->engine);
  return TRUE;
}

static gboolean
deliver (FbCli *cli, const FbExport *export, const char *output, GError **error)
{
  if (g_str_equal (output, "-")) {
    if (export->onnx)
      return fb_fail (error, FB_ERROR_USAGE,
                      "weights this large go in a second file, so -o must name a file");

    GBytes *bytes = export->files->pdata[0];
    fwrite (g_bytes_get_data (bytes, NULL), 1, g_bytes_get_size (bytes), stdout);
    return TRUE;
  }

  g_auto (GStrv) paths = fb_export_write (export, output, error);
  for (char **path = paths; path && *path; path++) {
    fb_json_push (cli->report, "files", fb_json_take_string (g_filename_display_name (*path)));
    if (!cli->json)
      printf ("Wrote %s\n", *path);
  }
  return paths != NULL;
}

static gboolean
export_graph (FbCli *cli, FbExportRequest *request, const Options *options, GError **error)
{
  if (fb_export_info (request->format)->grouped && !ask_cudnn (request, options, error))
    return FALSE;

  if (options->group != 0 && !choose_group (request, options, error))
    return FALSE;

  g_autoptr (FbExport) export = fb_export_new (request, error);
  gboolean is_json =
    request->format == FB_EXPORT_FRONTEND_JSON || request->format == FB_EXPORT_FRONTEND_JSON_1;
  while (export && export->warnings->len > 0)
    fb_cli_add_diagnostic (cli, g_ptr_array_steal_index (export->warnings, 0));
  if (export ? export->offers_groups : is_json && !request->per_group)
    fb_cli_add_diagnostic (
      cli, fb_diagnostic_new (FB_SEVERITY_NOTE, NULL,
                              "--per-group writes a file for each group that cuDNN runs"));
  return export && deliver (cli, export, options->output, error)
         && (!options->inputs || fb_export_inputs (request->graph, options->inputs, error));
}

/* A reference to the graph that the options ask for. */
static FbGraph *
choose_graph (FbGraph *document, FbExportFormat format, const Options *options, GError **error)
{
  FbGraph *block;

  if (!options->inside)
    return options->flatten ? fb_graph_flatten (document, error) : g_object_ref (document);
  if (options->flatten || (format != FB_EXPORT_SVG && format != FB_EXPORT_PNG)) {
    fb_fail (error, FB_ERROR_USAGE, "--inside is for svg and png, without --flatten");
    return NULL;
  }
  if ((block = fb_graph_show (document, options->inside)))
    return g_object_ref (block);
  fb_fail (error, FB_ERROR_USAGE,
           "--inside: %s names no pass of a block. Give the path of an instance, and after one "
           "that repeats the number of a pass, as in layers/0",
           options->inside);
  return NULL;
}

static gboolean
run_export (FbCli *cli, GError **error)
{
  g_auto (Options) options = { 0 };
  const GOptionEntry entries[] = {
    { "to", 0, 0, G_OPTION_ARG_FILENAME, &options.format,
      "frontend-json, frontend-json-1, python, cpp, torch, onnx, svg, png or fuseboard", "FORMAT" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output,
      "The file to write, or - for stdout", "FILE" },
    { "per-group", 0, 0, G_OPTION_ARG_NONE, &options.per_group,
      "For JSON: a file for each group that cuDNN runs" },
    { "group", 0, 0, G_OPTION_ARG_INT, &options.group,
      "For python and cpp: a reproducer of this group alone", "N" },
    { "engine", 0, 0, G_OPTION_ARG_FILENAME, &options.engine,
      "The candidate that the reproducer runs on", "ID" },
    { "target", 0, 0, G_OPTION_ARG_FILENAME, &options.target,
      "Group it for this device profile, not for this GPU", "h200|FILE" },
    { "save-inputs", 0, 0, G_OPTION_ARG_FILENAME, &options.inputs,
      "Also write each input's values, for the exported program to read", "DIR" },
    { "flatten", 0, 0, G_OPTION_ARG_NONE, &options.flatten,
      "Write it without blocks, with flat names as ids" },
    { "inside", 0, 0, G_OPTION_ARG_FILENAME, &options.inside,
      "For pictures: draw the block of this instance, such as layers/0/attn", "PATH" },
    G_OPTION_ENTRY_NULL,
  };
  FbExportRequest request = { 0 };

  if (!fb_cli_parse (cli, FB_CLI_OVERRIDES, entries, error)
      || !fb_export_parse_format (options.format, &request.format, error)
      || !check_options (cli, &options, error))
    return FALSE;
  if ((request.format != FB_EXPORT_FUSEBOARD || options.flatten)
      && fb_file_is_same (cli->path, options.output))
    return fb_fail (error, FB_ERROR_USAGE, "-o names the graph itself, which would be lost");

  g_autoptr (FbGraph) graph = fb_cli_load_graph (cli, error);
  if (!graph)
    return FALSE;
  if ((fb_export_info (request.format)->computes || options.flatten)
      && !fb_cli_report_graph (cli, graph))
    return FALSE;

  g_autoptr (FbGraph) chosen = choose_graph (graph, request.format, &options, error);
  if (!chosen)
    return FALSE;
  request.graph = chosen;
  request.per_group = options.per_group;
  gboolean ok = export_graph (cli, &request, &options, error);
  g_clear_pointer (&request.report, json_object_unref);
  return ok;
}

const FbCommand fb_command_export = {
  .name = "export",
  .operand = "GRAPH",
  .summary = "Write it as cudnn-frontend JSON, Python, C++, PyTorch, ONNX or a picture",
  .run = run_export,
};
