/* The planner and the generated kernels together, against the CPU back end, without a GPU. */
#include "agree.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "emulate.h"
#include "fusions.h"
#include "nodes.h"
#include "property.h"
#include "replay.h"
#include "support.h"

static char *
holds_when_emulated (const FbOracle *oracle, gpointer data)
{
  g_autoptr (FbPlan) plan = fb_plan_new_full (oracle->program, FB_GROUPING_WIDEST, NULL, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) found = fb_plan_replay (plan, fb_emulate, &error);

  return found ? fb_oracle_judge (oracle, found) : g_strdup (error->message);
}

static void
test_random (void)
{
  fb_for_all_graphs (20, holds_when_emulated, NULL, NULL);
}

static void
test_fusion (gconstpointer data)
{
  const FbFusionCase *c = data;
  g_autoptr (FbProgram) program = fb_test_program (c->nodes);
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) found = fb_plan_replay (plan, fb_emulate, &error);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  int kernels = 0;

  g_assert_no_error (error);
  FB_EACH (FbGroup, group, plan->groups)
    kernels += group->program && !group->is_prepared;
  g_assert_cmpint (kernels, ==, c->kernels);
  for (guint i = 0; i < found->len; i++) {
    g_autofree char *miss =
      fb_test_disagreement (found->pdata[i], expected->pdata[i],
                            fb_tolerance (program, fb_program_result (program, i), FALSE));

    g_assert_cmpstr (miss, ==, NULL);
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/emulated/random", test_random);
  for (const FbFusionCase *c = fb_fusion_cases; c->name; c++) {
    g_autofree char *path = g_strconcat ("/emulated/fusions/", c->name, NULL);

    g_test_add_data_func (path, c, test_fusion);
  }
  return g_test_run ();
}
