/* time-products build|time|source < LINES
 *
 * Verifies and times what is proposed for a product, and other tilings beside it: the tool behind
 * the estimates of gpu/products/tiling.h. A line has the words of programs.h, and then any of
 *
 *   next=COUNT    that many of the likeliest tilings
 *   wgmma:ROWS,COLUMNS,TAKE_TURNS,CLUSTER_M,CLUSTER_N
 *   swapab:ROWS,COLUMNS,SPLITS,CLUSTERED,RESIDENT,STAGES
 *
 * The last two may have a letter in front: T for the transposed product, W to widen blocks in the
 * loads, or S to scale the sums. "build" only verifies, and so fills the cache. "source" needs no
 * GPU, and prints the kernel of each line's last candidate. */

#include "checks.h"
#include "gpu/products/convolution.h"
#include "gpu/products/tiling.h"
#include "gpu/tune/trial.h"
#include "programs.h"
#include "worker/devices/libraries.h"

#include <stdio.h>

#define RUNS 15

static void
add_tiling (FbGpu *gpu, const FbProblem *problem, const FbTiling *tiling, GPtrArray *candidates)
{
  FbCandidate *added = &fb_add_tiling (gpu, problem, tiling, candidates)->parent;
  g_autofree char *id = added->id;
  added->id =
    g_strdup_printf ("%s/%d", id, (int)json_object_get_int_member (added->knobs, "stages"));
}

static FbTiling
parse_tiling (const char *word)
{
  g_auto (GStrv) fields = g_strsplit_set (word, ":,", -1);
  FbTilingVariant variant = *word == 'T'   ? FB_TILES_TRANSPOSED
                            : *word == 'W' ? FB_TILES_WIDENING
                            : *word == 'S' ? FB_TILES_SCALING_SUMS
                                           : FB_TILES_AS_GIVEN;
  int v[6] = { 0 };

  for (guint i = 0; i < G_N_ELEMENTS (v) && fields[i + 1]; i++)
    v[i] = (int)g_ascii_strtoll (fields[i + 1], NULL, 10);
  if (g_str_has_suffix (fields[0], "wgmma"))
    return (FbTiling){ FALSE, variant, v[0], v[1], .take_turns = v[2], v[3], v[4] };
  return (FbTiling){ TRUE, variant, v[0], v[1], .splits = v[2], v[3], v[4], v[5] };
}

static void
add_likeliest (FbGpu *gpu, const FbProblem *problem, guint count, GPtrArray *candidates)
{
  g_autoptr (GArray) tilings = fb_rank_tilings (gpu, problem);

  for (guint i = 0; i < MIN (count, tilings->len); i++)
    add_tiling (gpu, problem, &g_array_index (tilings, FbTiling, i), candidates);
}

static GPtrArray *
list_candidates (FbGpu *gpu, const FbProgram *program, const char *line)
{
  GPtrArray *candidates = fb_list_products (gpu, program);
  g_auto (GStrv) words = g_strsplit (line, " ", -1);
  FbProblem problem;

  if (!fb_problem_init (&problem, gpu, program))
    g_error ("no tiles can express %s", line);
  fb_convolution_take_boxes (&problem);
  for (char **word = words; *word; word++) {
    if (g_str_has_prefix (*word, "next=")) {
      add_likeliest (gpu, &problem, (guint)g_ascii_strtoull (*word + 5, NULL, 10), candidates);
    } else if (strchr (*word, ':')) {
      FbTiling tiling = parse_tiling (*word);

      add_tiling (gpu, &problem, &tiling, candidates);
    }
  }
  return candidates;
}

/* Returns whether the candidate is refused or right. */
static gboolean
report (FbTrial *trial, FbCandidate *candidate, gboolean times)
{
  g_autoptr (GError) error = NULL;
  g_auto (FbVerdict) verdict = { 0 };
  FbTime time = { 0 };

  g_print ("  %-44s", candidate->id);
  if (candidate->why)
    g_print (" refused: %s\n", candidate->why);
  else if (!fb_trial_verify (trial, candidate, &verdict, &error)
           || (times && !fb_trial_time (trial, candidate, RUNS, &time, &error)))
    g_print (" FAILED: %s\n", error->message);
  else
    g_print (" %8.1f%s%s\n", time.median, verdict.fault ? " WRONG: " : "",
             verdict.fault ? verdict.fault : "");
  return !error && !verdict.fault;
}

static gboolean
run_line (FbGpu *gpu, const char *mode, const char *line)
{
  g_autoptr (FbProgram) program = fb_product_program (line);
  g_autoptr (GPtrArray) candidates = list_candidates (gpu, program, line);
  g_autoptr (GError) error = NULL;
  gboolean ok = TRUE;

  if (gpu->profile) {
    FbCandidate *last = candidates->pdata[candidates->len - 1];
    g_autofree char *source = last->klass->source ? last->klass->source (last) : g_strdup ("");

    FB_EACH (FbCandidate, candidate, candidates)
      g_print ("// %s\n", candidate->id);
    g_print ("%s", source);
    return TRUE;
  }
  g_print ("%s\n", line);
  fb_build_candidates (gpu, candidates);

  g_autoptr (FbTrial) trial = fb_trial_new (gpu, program, &error);
  g_assert_no_error (error);
  FB_EACH (FbCandidate, candidate, candidates)
    ok &= report (trial, candidate, g_str_equal (mode, "time"));
  return ok;
}

int
main (int argc, char **argv)
{
  const char *mode = argc > 1 ? argv[1] : "time";
  FbGpu imagined = fb_imagine_gpu (90);
  g_autoptr (FbGpu) gpu = NULL;
  g_autoptr (GError) error = NULL;
  gboolean ok = TRUE;

  if (!g_str_equal (mode, "source")
      && (!fb_libraries_load (TRUE, &error) || !(gpu = fb_gpu_open (0, &error)))) {
    g_printerr ("%s\n", error->message);
    return 1;
  }
  for (char line[1024]; fgets (line, sizeof line, stdin);)
    if (*g_strstrip (line))
      ok &= run_line (gpu ? gpu : &imagined, mode, line);
  return !ok;
}
