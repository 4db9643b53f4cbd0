/* What a call needs of NVIDIA's real libraries, as far as that goes without a GPU. */
#include "gpu/call/callable.h"
#include "gpu/run/tuned-plan.h"
#include "gpu/runtime/compiler.h"
#include "graphs.h"
#include "property.h"

static void
test_edges_compile (void)
{
  for (int arch = 75; fb_test_gpu (FALSE) && arch <= 90; arch += 15) {
    g_autoptr (GError) error = NULL;
    g_autoptr (GBytes) cubin = fb_compile (FB_EDGES_SOURCE, arch, &error);

    g_assert_no_error (error);
    g_assert_nonnull (
      memmem (g_bytes_get_data (cubin, NULL), g_bytes_get_size (cubin), "guard_indices", 14));
  }
}

/* A grouping for each node, as the tuner's mixtures have. */
static GHashTable *
draw_exceptions (const FbProgram *program)
{
  GHashTable *exceptions = g_hash_table_new (g_str_hash, g_str_equal);

  FB_EACH (FbPrim, prim, program->prims)
    if (g_random_boolean ())
      g_hash_table_insert (exceptions, (gpointer)prim->node,
                           GINT_TO_POINTER (g_random_int_range (0, 3)));
  return exceptions;
}

static char *
compare_groups (const FbPlan *plan, const char *const *chosen, const FbSavedPlan *saved)
{
  if (saved->plan->groups->len != plan->groups->len)
    return g_strdup ("it has other groups");
  for (guint i = 0; i < plan->groups->len; i++)
    if (g_strcmp0 (chosen[i], saved->chosen[i] ? saved->chosen[i]->id : NULL) != 0)
      return g_strdup_printf ("group %u does not run on %s", i, chosen[i]);
  return NULL;
}

static void
check_groupings_come_back (FbGpu *gpu, const FbRequest *request, const FbGroupings *groupings)
{
  FbGroupings loaded;

  fb_groupings_save (gpu, request, groupings);
  g_assert_true (fb_groupings_load (gpu, request, &loaded));
  FB_EACH (FbPrim, prim, request->program->prims)
    g_assert_cmpint (fb_grouping_of (&loaded, prim), ==, fb_grouping_of (groupings, prim));
  g_clear_pointer (&loaded.exceptions, g_hash_table_unref);
}

static char *
comes_back (const FbOracle *oracle, gpointer data)
{
  FbTuner *tuner = data;
  FbRequest request = { oracle->program, FB_ENGINES_FASTEST, FB_EFFORT_TUNED };
  g_autoptr (GHashTable) exceptions = draw_exceptions (oracle->program);
  g_autoptr (GPtrArray) chosen = g_ptr_array_new ();
  g_autoptr (GError) error = NULL;

  fb_tuner_begin (tuner, &request);

  g_autoptr (FbTunedPlan) tuned =
    fb_tuned_plan_new (tuner, request.engines,
                       &(FbGroupings){ g_random_int_range (0, 3), exceptions }, FB_ASK_ALL, NULL);
  for (guint i = 0; i < tuned->plan->groups->len; i++) {
    const FbChoice *choice = fb_tuned_plan_choice (tuned, i);
    g_autoptr (GPtrArray) eligible =
      choice ? fb_tuning_eligible (choice->tuning, &choice->filter) : NULL;
    const FbCandidate *any =
      eligible ? eligible->pdata[g_random_int_range (0, (int)eligible->len)] : NULL;

    g_ptr_array_add (chosen, any ? any->id : NULL);
  }
  fb_plan_save (tuner->gpu, &request, tuned->plan, (const char *const *)chosen->pdata);

  g_autoptr (FbSavedPlan) saved = fb_saved_plan_load (tuner->gpu, tuner->cudnn, &request, &error);
  char *fault = saved ? compare_groups (tuned->plan, (const char *const *)chosen->pdata, saved)
                      : g_strdup (error->message);

  check_groupings_come_back (tuner->gpu, &request, &tuned->plan->groupings);
  request.effort = FB_EFFORT_FIRST;
  g_assert_null (fb_saved_plan_load (tuner->gpu, tuner->cudnn, &request, NULL));
  fb_tuner_end (tuner);
  return fault;
}

static void
test_come_back (void)
{
  FbGpu *gpu = fb_test_gpu (FALSE);
  g_autoptr (FbCudnn) cudnn = gpu ? fb_cudnn_new (gpu, NULL) : NULL;

  if (!gpu)
    return;

  FbTuner *tuner = fb_tuner_new (gpu, cudnn);
  g_random_set_seed (1);
  fb_for_all_graphs (60, comes_back, tuner, NULL);
  fb_tuner_free (tuner);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/saved-plans/come-back", test_come_back);
  g_test_add_func ("/saved-plans/edges-compile", test_edges_compile);
  return g_test_run ();
}
