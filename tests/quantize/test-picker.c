/* The picker against every subset of a made-up model, whose errors do not add up as it assumes. */
#include "quantize/picker.h"
#include "quantize/trial.h"
#include "support/support.h"
#include "tests.h"

#include <math.h>

#define COUNT 12

typedef struct {
  FbPart parts[COUNT];
  double power; /* errors add up as in the norm of this power */
  double budget, best;
  int n_trials;
} Model;

static gboolean
try_picked (const gboolean *picked, double *error, gpointer data)
{
  Model *model = data;
  double gain = 0, sum = 0;

  for (int i = 0; i < COUNT; i++) {
    gain += picked[i] ? model->parts[i].gain : 0;
    sum += picked[i] ? pow (model->parts[i].error, model->power) : 0;
  }
  *error = pow (sum, 1 / model->power);
  model->best = *error <= model->budget ? MAX (model->best, gain) : model->best;
  model->n_trials++;
  return TRUE;
}

static double
find_optimum (Model model)
{
  for (guint set = 0; set < 1U << COUNT; set++) {
    gboolean picked[COUNT];
    double error;

    for (int i = 0; i < COUNT; i++)
      picked[i] = (set >> i & 1) != 0;
    try_picked (picked, &error, &model);
  }
  return model.best;
}

static void
test_near_the_optimum (void)
{
  static const double powers[] = { 2, 1.5, 3 };
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  double sum = 0;

  for (int round = 0; round < 60; round++) {
    Model model = { .power = powers[round % 3], .budget = g_rand_double_range (rand, 0.005, 0.1) };

    for (int i = 0; i < COUNT; i++)
      model.parts[i] = (FbPart){ exp (g_rand_double_range (rand, 0, 3)) - 2,
                                 0.001 * exp (g_rand_double_range (rand, 0, 4)) };

    double optimum = find_optimum (model);
    g_assert_true (fb_pick_parts (model.parts, COUNT, model.budget, try_picked, &model));
    g_assert_cmpint (model.n_trials, <=, FB_MOST_TRIALS);
    g_assert_cmpfloat (model.best, >=, optimum * (model.power == 2 ? 0.99 : 0.8));
    sum += optimum > 0 ? model.best / optimum : 1;
  }
  g_assert_cmpfloat (sum / 60, >, 0.98);
}

static void
test_extremes (void)
{
  Model model = { { { 1, 0 }, { 2, INFINITY }, { -4, 0 }, { 8, 0.5 } }, 2 };

  fb_pick_parts (model.parts, COUNT, model.budget, try_picked, &model);
  g_assert_cmpfloat (model.best, ==, 1);
  model.budget = 1e300;
  fb_pick_parts (model.parts, COUNT, model.budget, try_picked, &model);
  g_assert_cmpfloat (model.best, ==, 9);
}

static void
test_saving (void)
{
  g_autoptr (JsonObject) a =
    fb_test_object ("{'groups': [{'key': 'norm', 'time_us': 500}, {'key': 'mm', 'time_us': 30},"
                    " {'key': 'mm', 'time_us': 30}]}");
  g_autoptr (JsonObject) b = fb_test_object (
    "{'groups': [{'key': 'q', 'time_us': 90, 'prepared': true}, {'key': 'norm', 'time_us': 550},"
    " {'key': 'q', 'time_us': 2}, {'key': 'mm8', 'time_us': 17}, {'key': 'mm', 'time_us': 30}]}");

  g_assert_cmpfloat (fb_report_find_saving (a, b), ==, 11);
}

void
add_picker_tests (void)
{
  g_test_add_func ("/quantize/picker/near-the-optimum", test_near_the_optimum);
  g_test_add_func ("/quantize/picker/extremes", test_extremes);
  g_test_add_func ("/quantize/picker/saving", test_saving);
}
