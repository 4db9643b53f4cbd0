/* Random graphs on the GPU against the CPU. Besides the variables of property.h:
 *   FUSEBOARD_TEST_EFFORT   "tuned" lets the candidates race; else the first verified one runs
 *   FUSEBOARD_TEST_ENGINES  one mode for all graphs; else every other one runs with "fastest"
 *   FUSEBOARD_TEST_DEVICE   another device than "cuda" */
#include "device.h"
#include "property.h"
#include "support.h"

typedef struct {
  FbClient *client;
  gboolean shrinking;
  guint n_graphs;
  guint groups, by_cudnn; /* views aside */
} Trial;

static gboolean
is_set (const char *variable, const char *value)
{
  return g_strcmp0 (g_getenv (variable), value) == 0;
}

/* A graph is shrunk in the mode in which it failed. */
static FbEngines
choose_engines (Trial *trial)
{
  const char *name = g_getenv ("FUSEBOARD_TEST_ENGINES");
  FbEngines engines;

  trial->n_graphs += !trial->shrinking;
  if (!name)
    return trial->n_graphs % 2 ? FB_ENGINES_CUDNN : FB_ENGINES_FASTEST;
  g_assert_true (fb_engines_parse (name, &engines));
  return engines;
}

static char *
matches_cpu (const FbOracle *oracle, gpointer data)
{
  Trial *trial = data;
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) report = NULL;
  FbJob job = { oracle->text, "/", choose_engines (trial),
                is_set ("FUSEBOARD_TEST_EFFORT", "tuned") ? FB_EFFORT_TUNED : FB_EFFORT_FIRST };
  g_autoptr (GPtrArray) found =
    fb_test_client_run (trial->client, &job, oracle->program, &report, &error);

  if (!found)
    return g_strdup (error->message);
  FB_JSON_EACH_OBJECT (group, trial->shrinking ? NULL : fb_json_get_array (report, "groups")) {
    const char *by = fb_json_get_string (group, "by", "");

    trial->groups += !g_str_equal (by, "view");
    trial->by_cudnn += g_str_equal (by, "cudnn");
  }
  return fb_oracle_judge (oracle, found);
}

static void
test_gpu (void)
{
  g_autofree char *why = NULL;
  g_autoptr (FbClient) client = fb_test_client_new (&why);
  Trial trial = { client };

  if (!client) {
    fb_test_skip_without_gpu (why);
    return;
  }
  fb_for_all_graphs (100, matches_cpu, &trial, &trial.shrinking);
  g_test_message ("cuDNN ran %u of %u groups (%.0f%%), views aside", trial.by_cudnn, trial.groups,
                  100.0 * trial.by_cudnn / MAX (trial.groups, 1));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/random/gpu", test_gpu);
  return g_test_run ();
}
