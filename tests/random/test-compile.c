/* Random graphs through the GPU back end, as far as it goes without a GPU. */
#include "gpu/runtime/compiler.h"
#include "gpu/tune/providers.h"
#include "graphs.h"
#include "property.h"

static char *
compiles (const FbOracle *oracle, gpointer gpu)
{
  g_autoptr (FbPlan) plan = fb_test_plan_without_cudnn (oracle->program);

  FB_EACH (FbGroup, group, plan->groups) {
    g_autoptr (GPtrArray) candidates =
      g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
    g_autoptr (GError) error = NULL;

    if (group->program)
      fb_propose_kernels (gpu, group->program, candidates);
    FB_EACH (FbCandidate, candidate, candidates) {
      if (!candidate->klass->source)
        continue; /* the plain kernels, which are the same for every graph */

      g_autofree char *source = candidate->klass->source (candidate);
      g_autoptr (GBytes) cubin = fb_compile (source, 90, &error);

      if (!cubin)
        return g_strdup (error->message);
    }
  }
  return NULL;
}

static void
test_compiles (void)
{
  FbGpu *gpu = fb_test_gpu (FALSE);

  if (gpu)
    fb_for_all_graphs (40, compiles, gpu, NULL);
}

static char *
lowers (const FbOracle *oracle, gpointer backend)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) report =
    fb_test_plan_on (backend, oracle->program, FB_ENGINES_CUDNN, &error);

  if (!report)
    return g_strdup (error->message);
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    if (g_str_equal (fb_json_get_string (group, "by", ""), "kernel")
        && !fb_json_get_string (group, "why", NULL))
      return g_strdup ("a group is not cuDNN's, and does not say why");
  return NULL;
}

static void
test_lowers (void)
{
  FbBackend *backend = fb_test_backend ("profile:h200");

  if (backend)
    fb_for_all_graphs (100, lowers, backend, NULL);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/random/lowers", test_lowers);
  g_test_add_func ("/random/compiles", test_compiles);
  return g_test_run ();
}
