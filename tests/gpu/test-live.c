/* Each report of a live run, against the CPU. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "graphs.h"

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

void
fb_add_live_tests (void)
{
  fb_test_add_cases ("/gpu/live", cases, test_live);
}
