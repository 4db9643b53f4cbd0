/* Each report of a live run, against the CPU. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "graphs.h"
#include "worker/devices/device.h"

/* clang-format off */
static const FbGraphCase cases[] = {
  { "epilogue", INPUT ("x", "bf16", "200,136") INPUT ("w", "bf16", "136,264") BINARY ("p", "matmul", "x", "w") UNARY ("y", "erf", "p"), "two-steps" },
  { "grouped", INPUT ("t", "f16", "300,72") INPUT ("w", "f16", "3,72,88") INPUT_WITH ("o", "i32", "3", "'fill':{'kind':'values','values':[0,7,190]}")
    NODE ("y", "moe_grouped_matmul", "'token':'t','weight':'w','first_token_offset':'o'", ""), "-any" },
  { NULL },
};
/* clang-format on */

typedef struct {
  FbBackend *backend;
  const FbProgram *program;
  GPtrArray *expected;
  GString *stages;
  char *first_timed; /* the engine */
  gint64 n_reused;
  gboolean has_checked;
} Watch;

static void
on_publish (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  Watch *w = data;
  JsonObject *time = fb_json_get_object (report, "time_us");
  g_autoptr (FbTensor) found = w->backend->download (w->backend, tensors->pdata[0], NULL);
  g_autofree char *miss =
    fb_test_disagreement (found, w->expected->pdata[0],
                          2 * fb_tolerance (w->program, fb_program_result (w->program, 0), TRUE));

  g_assert_cmpstr (miss, ==, NULL);
  g_string_append (w->stages, !time                                     ? "numbers "
                              : fb_json_get_bool (time, "tuned", FALSE) ? "tuned "
                                                                        : "time ");
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    if (time && !w->first_timed && fb_json_get (group, "engine")) {
      g_assert_true (fb_json_get_bool (group, "verified", FALSE));
      w->first_timed = g_strdup (fb_json_get_string (group, "engine", ""));
    }
}

static void
test_live (gconstpointer data)
{
  const FbGraphCase *c = data;
  FbBackend *backend = fb_test_backend ("cuda");
  g_autoptr (FbProgram) program = fb_test_program (c->nodes);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GString) stages = g_string_new (NULL);
  Watch w = { backend, program, expected, stages };
  FbRequest request = { program, FB_ENGINES_FASTEST,    FB_EFFORT_TUNED,
                        TRUE,    .publish = on_publish, .data = &w };

  if (!backend)
    return;
  g_assert_true (backend->run (backend, &request, NULL));
  g_assert_cmpstr (stages->str, ==, "numbers time tuned ");
  fb_assert_contains (w.first_timed, c->groups);

  g_string_truncate (stages, 0);
  g_assert_true (backend->run (backend, &request, NULL));
  g_assert_cmpstr (stages->str, ==, "time tuned ");
  g_free (w.first_timed);
}

#define LAYERS 40

/* Each layer is a product, an activation and a residual. */
static FbProgram *
make_model (const char *const *activations)
{
  g_autoptr (GString) nodes = g_string_new (INPUT ("h0", "f32", "48,64"));

  for (int i = 0; i < LAYERS; i++)
    g_string_append_printf (
      nodes,
      INPUT_WITH ("w%1$d", "f32", "64,64", "'fill':{'kind':'normal','std':0.02}")
        BINARY ("p%1$d", "matmul", "h%1$d", "w%1$d") UNARY ("n%1$d", "layer_norm", "p%1$d")
          UNARY ("a%1$d", "%3$s", "n%1$d") BINARY ("h%2$d", "add", "h%1$d", "a%1$d"),
      i, i + 1, activations[i]);
  return fb_test_program (nodes->str);
}

static void
on_edited (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  Watch *w = data;

  w->n_reused += fb_json_get_int (report, "reused", 0);
  on_publish (report, tensors, final, data);
}

static void
test_edits (void)
{
  static const char *const choices[] = { "tanh", "sigmoid", "sin" };
  FbBackend *backend = fb_test_backend ("cuda");
  const char *activations[LAYERS];

  for (int i = 0; i < LAYERS; i++)
    activations[i] = choices[0];
  for (int edit = 0; backend && edit < 12; edit++) {
    int layer = g_test_rand_int_range (1, LAYERS);

    activations[layer] = choices[g_test_rand_int_range (0, G_N_ELEMENTS (choices))];

    g_autoptr (FbProgram) program = make_model (activations);
    g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
    g_autoptr (GString) stages = g_string_new (NULL);
    Watch w = { backend, program, expected, stages };
    FbRequest request = { program, FB_ENGINES_FASTEST,   FB_EFFORT_TUNED,
                          TRUE,    .publish = on_edited, .data = &w };

    g_assert_true (backend->run (backend, &request, NULL));
    /* A graph that has been tuned before needs no first time. */
    g_assert_true (g_regex_match_simple ("^numbers (time )?tuned $", stages->str, 0, 0));
    g_assert_cmpint (w.n_reused, >=, edit ? layer : 0);
    g_free (w.first_timed);
  }
}

static void
on_progress (const char *what, int done, int total, gpointer data)
{
  ((Watch *)data)->has_checked |= g_str_has_prefix (what, "Checking");
}

/* A new worker tunes and checks a model again only if the model has changed. */
static void
test_new_worker (void)
{
  const char *activations[LAYERS];

  for (int i = 0; i < LAYERS; i++)
    activations[i] = g_test_rand_bit () ? "tanh" : "sin";
  for (int life = 0; life < 3 && fb_test_backend ("cuda"); life++) {
    activations[0] = life < 2 ? "tanh" : "sin";

    FbBackend *backend = fb_device_open ("cuda", NULL, NULL);
    g_autoptr (FbProgram) program = make_model (activations);
    g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
    g_autoptr (GString) stages = g_string_new (NULL);
    Watch w = { backend, program, expected, stages };
    FbRequest request = { program,   FB_ENGINES_FASTEST,    FB_EFFORT_TUNED,
                          TRUE,      .publish = on_publish, .progress = on_progress,
                          .data = &w };

    g_assert_true (backend->run (backend, &request, NULL));
    g_assert_cmpint (w.has_checked, ==, life != 1);
    g_assert_cmpstr (stages->str, ==, life == 1 ? "numbers tuned " : "numbers time tuned ");
    g_free (w.first_timed);
    backend->free (backend);
  }
}

void
fb_add_live_tests (void)
{
  g_test_add_func ("/gpu/live/new-worker", test_new_worker);
  g_test_add_func ("/gpu/live/edits", test_edits);
  fb_test_add_cases ("/gpu/live", cases, test_live);
}
