#include "cli.h"

#include "base/error.h"
#include "graph/file.h"
#include "graph/override.h"

#include <stdio.h>
#include <unistd.h>

#define MOST_DIAGNOSTICS_PRINTED 50

void
fb_cli_init (FbCli *cli, const FbCommand *command, char **arguments)
{
  *cli = (FbCli){
    .command = command,
    .arguments = arguments,
    .report = fb_json_object ("ok", fb_json_bool (FALSE), "diagnostics",
                              fb_json_from_array (json_array_new ()), NULL),
  };
  /* Known before parsing, so that wrong usage is reported in JSON too. */
  for (char **at = arguments; *at && !g_str_equal (*at, "--"); at++)
    cli->json |= g_str_equal (*at, "--json");
}

/* A shell makes `--inputs model-*.safetensors` one option and more operands. */
static void
take_shards (FbCli *cli, char **operands)
{
  g_autoptr (GStrvBuilder) archives = g_strv_builder_new ();
  char **kept = operands;

  g_strv_builder_addv (archives, (const char **)cli->archives);
  for (char **at = operands; *at; at++)
    if (g_str_has_suffix (*at, ".safetensors") || g_str_has_suffix (*at, ".npz")) {
      g_strv_builder_add (archives, *at);
      g_free (*at);
    } else {
      *kept++ = *at;
    }
  *kept = NULL;
  g_strfreev (cli->archives);
  cli->archives = g_strv_builder_end (archives);
}

static gboolean
take_operand (FbCli *cli, char **operands, GError **error)
{
  const FbCommand *command = cli->command;
  guint count = operands ? g_strv_length (operands) : 0;
  guint wanted = !command->operand ? 0 : strchr (command->operand, ' ') ? 2 : 1;

  if (count > wanted)
    return fb_fail (error, FB_ERROR_USAGE, "%s takes %s, so \"%s\" is one too many.", command->name,
                    (const char *[]){ "no file", "one file", "two files" }[wanted],
                    operands[wanted]);
  if (count < wanted)
    return fb_fail (error, FB_ERROR_USAGE, "Name %s: fuseboard %s %s",
                    wanted == 1 ? "a file" : "two files", command->name, command->operand);
  cli->path = count > 0 ? g_strdup (operands[0]) : NULL;
  cli->second_path = count > 1 ? g_strdup (operands[1]) : NULL;
  return TRUE;
}

gboolean
fb_cli_parse (FbCli *cli, FbCliFlags flags, const GOptionEntry *entries, GError **error)
{
  const char *operand = cli->command->operand;
  g_autofree char *program = g_strconcat ("fuseboard ", cli->command->name, NULL);
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);
  g_auto (GStrv) arguments = g_strdupv (cli->arguments), operands = NULL;
  g_autoptr (GError) problem = NULL;
  gboolean json = FALSE; /* only for --help: fb_cli_init has found it */
  const GOptionEntry overrides[] = {
    { "dim", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->dims, "Set a named dimension", "NAME=N" },
    { "seed", 0, 0, G_OPTION_ARG_FILENAME, &cli->seed, "Set the seed of random fills", "N" },
    { "input", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->inputs, "Load an input from a tensor file",
      "ID=FILE[:KEY]" },
    { "inputs", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->archives,
      "Load every input whose id is a key of this archive, index or folder of shards", "FILE" },
    { NULL },
  };
  const GOptionEntry common[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one JSON object, also on failure" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, operand },
    { NULL },
  };
  GOptionGroup *group = g_option_group_new ("", "", "", NULL, NULL);

  g_set_prgname (program);
  g_option_context_set_summary (context, cli->command->summary);
  g_option_context_set_main_group (context, group);
  if (entries)
    g_option_group_add_entries (group, entries);
  if (flags & FB_CLI_OVERRIDES)
    g_option_group_add_entries (group, overrides);
  g_option_group_add_entries (group, common);
  if (!g_option_context_parse_strv (context, &arguments, &problem))
    return fb_fail (error, FB_ERROR_USAGE, "%s. See `%s --help`.", problem->message, program);
  if (cli->archives && operands)
    take_shards (cli, operands);
  return take_operand (cli, operands, error);
}

static gboolean
override_each (FbGraph *graph, gboolean (*override) (FbGraph *, const char *, GError **),
               char **arguments, GError **error)
{
  for (; arguments && *arguments; arguments++)
    if (!override (graph, *arguments, error))
      return FALSE;
  return TRUE;
}

FbGraph *
fb_cli_load_graph (FbCli *cli, GError **error)
{
  g_autoptr (FbGraph) graph = fb_graph_load (cli->path, error);

  g_set_object (&cli->graph, graph);
  if (graph && override_each (graph, fb_graph_override_dim, cli->dims, error)
      && (!cli->seed || fb_graph_override_seed (graph, cli->seed, error))
      && (!cli->archives
          || fb_graph_override_inputs (graph, (const char *const *)cli->archives, error))
      && override_each (graph, fb_graph_override_input, cli->inputs, error))
    return g_steal_pointer (&graph);
  return NULL;
}

gboolean
fb_cli_report_graph (FbCli *cli, FbGraph *graph)
{
  g_autoptr (JsonObject) report = fb_graph_report (graph);

  fb_cli_report (cli, report);
  return fb_json_get_bool (report, "ok", FALSE);
}

void
fb_cli_report (FbCli *cli, JsonObject *more)
{
  FB_JSON_EACH_MEMBER (key, value, more)
    if (!g_str_equal (key, "diagnostics"))
      fb_json_set (cli->report, key, json_node_copy (value));
  FB_JSON_EACH (diagnostic, fb_json_get_array (more, "diagnostics"))
    fb_json_push (cli->report, "diagnostics", json_node_copy (diagnostic));
}

void
fb_cli_add_diagnostic (FbCli *cli, FbDiagnostic *diagnostic)
{
  fb_json_push (cli->report, "diagnostics",
                fb_json_from_object (fb_diagnostic_to_json (diagnostic)));
  fb_diagnostic_free (diagnostic);
}

/* As compilers do, so that an editor can jump to the line. */
static void
print_diagnostic (const FbDiagnostic *diagnostic, const char *path)
{
  static const char *const colours[] = { "\033[1;31m", "\033[1;33m", "\033[1;36m" };
  gboolean coloured = g_log_writer_supports_color (STDERR_FILENO) && !g_getenv ("NO_COLOR");
  g_autofree char *text = fb_diagnostic_format (diagnostic);

  /* Text from a file must not steer the terminal. */
  for (char *at = text; *at; at++)
    if (g_ascii_iscntrl (*at) && *at != '\n')
      *at = ' ';
  if (path && diagnostic->line)
    fprintf (stderr, "%s:%u: ", path, diagnostic->line);
  else if (path)
    fprintf (stderr, "%s: ", path);
  fprintf (stderr, "%s%s:%s %s\n", coloured ? colours[diagnostic->severity] : "",
           fb_severity_name (diagnostic->severity), coloured ? "\033[0m" : "", text);
}

static void
print_diagnostics (FbCli *cli)
{
  guint counts[FB_SEVERITY_NOTE + 1] = { 0 }, hidden = 0;

  FB_JSON_EACH_OBJECT (object, fb_json_get_array (cli->report, "diagnostics")) {
    g_autoptr (FbDiagnostic) diagnostic = fb_diagnostic_from_json (object);

    if (counts[diagnostic->severity]++ < MOST_DIAGNOSTICS_PRINTED)
      print_diagnostic (diagnostic, fb_json_get_string (object, "file", cli->path));
    else
      hidden++;
  }
  if (hidden > 0)
    fprintf (stderr, "… and %u more. --json lists them all.\n", hidden);
}

void
fb_cli_finish (FbCli *cli, gboolean ok, const GError *error)
{
  g_autoptr (FbDiagnostic) failure =
    error ? fb_diagnostic_new (FB_SEVERITY_ERROR, NULL, "%s", error->message) : NULL;

  if (cli->json) {
    g_autofree char *text = NULL;

    if (failure)
      fb_cli_add_diagnostic (cli, g_steal_pointer (&failure));
    fb_json_set (cli->report, "ok", fb_json_bool (ok));
    text = fb_json_format_object (cli->report, FB_JSON_PRETTY);
    puts (text);
  } else {
    fflush (stdout);
    print_diagnostics (cli);
    if (failure)
      print_diagnostic (failure, NULL);
  }
}
