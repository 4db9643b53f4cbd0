#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "graph/file.h"
#include "print-quantized.h"
#include "quantize/rewrite.h"
#include "quantize/search.h"
#include "session.h"

#include <math.h>

typedef struct {
  char *recipe, *output, *budget, **globs;
  gboolean quick;
} Options;

static void
options_clear (Options *options)
{
  g_free (options->recipe);
  g_free (options->output);
  g_free (options->budget);
  g_strfreev (options->globs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, options_clear)

/* Before a search, which may take minutes. */
static gboolean
check_output (const FbCli *cli, const char *path, GError **error)
{
  if (!path)
    return fb_fail (error, FB_ERROR_USAGE, "Name the file to write with -o.");
  if (fb_file_is_same (cli->path, path))
    return fb_fail (error, FB_ERROR_USAGE, "-o names the graph itself, which would be lost.");

  g_autofree char *folder = g_path_get_dirname (path), *shown = g_filename_display_name (path);
  if (g_file_test (path, G_FILE_TEST_IS_DIR))
    return fb_fail (error, FB_ERROR_INVALID, "%s is a folder. -o takes the name of a file.", shown);
  return g_file_test (folder, G_FILE_TEST_IS_DIR)
         || fb_fail (error, FB_ERROR_INVALID, "%s cannot be written: its folder does not exist.",
                     shown);
}

static void
on_progress (const char *text, double fraction, JsonObject *report, gpointer session)
{
  fb_session_show_share (session, text, fraction);
  json_object_unref (report);
}

/* The products that keep the budget, or NULL. */
static GPtrArray *
pick_products (FbSession *session, FbSearch search, GError **error)
{
  fb_session_connect (session, session->device);
  /* The bar is that of the search, and not of each run. */
  g_signal_handlers_block_matched (session->client, G_SIGNAL_MATCH_ID | G_SIGNAL_MATCH_DATA,
                                   g_signal_lookup ("progress", FB_TYPE_CLIENT), 0, NULL, NULL,
                                   session);
  search.engines = session->engines;
  search.progress = on_progress;
  search.data = session;

  g_autoptr (JsonObject) report = fb_search_run (&search, session->client, error);
  fb_session_show_progress (session, NULL, 0, 0);
  if (!report)
    return NULL;
  fb_cli_report (session->cli, report);
  return fb_choice_list_products (fb_search_get_chosen (report), search.products);
}

static void
remark (FbCli *cli, GPtrArray *products, GPtrArray *picked, GPtrArray *parted)
{
  g_autofree char *ids =
    fb_format_list ((const char *const *)parted->pdata, (int)parted->len, "and");

  if (products->len == 0)
    fb_cli_add_diagnostic (cli, fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                                                   "There is nothing to quantise. %s",
                                                   fb_products_none_text));
  else if (picked->len == 0)
    fb_cli_add_diagnostic (
      cli,
      fb_diagnostic_new (FB_SEVERITY_WARNING, NULL,
                         "Nothing is quantised: no choice that keeps the budget gains anything."));
  if (parted->len > 0)
    fb_cli_add_diagnostic (
      cli,
      fb_diagnostic_new (FB_SEVERITY_NOTE, NULL,
                         "Passes that now differ from their repeat are instances of their own: "
                         "%s. Their flat names are the same.",
                         ids));
}

static gboolean
run_quantize (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  g_auto (Options) options = { 0 };
  const GOptionEntry entries[] = {
    { "recipe", 0, 0, G_OPTION_ARG_FILENAME, &options.recipe,
      "w8a16, w4a16, fp8, fp8-block, mxfp8, mxfp4 or nvfp4", "RECIPE" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "The graph file to write", "FILE" },
    { "only", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.globs,
      "Take the products whose path or block matches, as in 'layers/*/mlp'", "GLOB" },
    { "budget", 0, 0, G_OPTION_ARG_FILENAME, &options.budget,
      "Pick the products, for the least time with each output's rel_l2 at most E", "E" },
    { "quick", 0, 0, G_OPTION_ARG_NONE, &options.quick,
      "With --budget, take each group's first verified candidate, without tuning" },
    { NULL },
  };
  FbSearch search = { .budget = NAN };

  if (!fb_session_parse (&session, cli, FB_SESSION_GRAPH, entries, error)
      || !(search.recipe = fb_quant_recipe_find (options.recipe, error))
      || (options.budget && !fb_budget_parse (options.budget, &search.budget, error))
      || !check_output (cli, options.output, error))
    return FALSE;

  g_autoptr (FbGraph) graph = fb_cli_load_graph (cli, error);
  if (!graph || !fb_cli_report_graph (cli, graph))
    return FALSE;

  g_autoptr (GPtrArray) products = fb_products_list (graph), picked = NULL;
  g_autoptr (GPtrArray) parted = g_ptr_array_new_with_free_func (g_free);
  if (options.globs
      && !fb_products_keep_matching (products, (const char *const *)options.globs, error))
    return FALSE;
  search.graph = graph;
  search.products = products;
  search.effort = options.quick ? FB_EFFORT_FIRST : FB_EFFORT_TUNED;
  fb_json_set (cli->report, "tensors", NULL);
  fb_json_set (cli->report, "recipe", fb_json_string (search.recipe->name));
  json_object_set_array_member (cli->report, "products",
                                fb_products_to_json (products, search.recipe, NULL));
  picked = options.budget && products->len > 0 ? pick_products (&session, search, error)
                                               : g_ptr_array_ref (products);
  if (!picked || !fb_graph_quantize (graph, search.recipe, picked, parted, error)
      || !fb_graph_write (graph, options.output, error))
    return FALSE;

  remark (cli, products, picked, parted);
  fb_json_push (cli->report, "files",
                fb_json_take_string (g_filename_display_name (options.output)));
  if (!cli->json)
    fb_print_quantized (cli->report);
  return TRUE;
}

const FbCommand fb_command_quantize = {
  .name = "quantize",
  .operand = "GRAPH",
  .summary = "Rewrite the products that have a weight in 8 or 4 bits",
  .run = run_quantize,
};
