#include "quantize/picker.h"

#include <math.h>

/* The knapsack is counted in this many steps. */
#define STEPS 4096

static double
load_of (const FbPart *part)
{
  return part->error * part->error;
}

static gboolean
is_usable (const FbPart *part, double budget)
{
  return part->gain > 0 && part->error <= budget;
}

/* Fills @picked, and returns its load. */
static double
pack (const FbPart *parts, guint count, double budget, double capacity, gboolean *picked)
{
  g_autofree double *best = g_new0 (double, STEPS + 1);
  g_autofree guint8 *takes = g_malloc0_n (count + 1, STEPS + 1);
  g_autofree int *sizes = g_new (int, count + 1);
  double load = 0;

  for (gsize i = 0; i < count; i++) {
    double size = parts[i].error == 0 ? 0 : ceil (load_of (&parts[i]) / capacity * STEPS);

    sizes[i] = is_usable (&parts[i], budget) && size <= STEPS ? (int)size : STEPS + 1;
    for (int room = STEPS; room >= sizes[i]; room--)
      if (best[room - sizes[i]] + parts[i].gain > best[room]) {
        best[room] = best[room - sizes[i]] + parts[i].gain;
        takes[i * (STEPS + 1) + room] = TRUE;
      }
  }
  for (gsize i = count, room = STEPS; i-- > 0;) {
    picked[i] = takes[i * (STEPS + 1) + room];
    room -= picked[i] ? sizes[i] : 0;
    load += picked[i] ? load_of (&parts[i]) : 0;
  }
  return load;
}

gboolean
fb_pick_parts (const FbPart *parts, guint count, double budget, FbTrial trial, gpointer data)
{
  g_autofree gboolean *picked = g_new0 (gboolean, count + 1);
  /* Capacities up to @low give nothing better than what has passed, and those from @high on fail.
   * Rounding sizes up takes a step from each part, so the last capacity has room to spare. */
  double low = 0, high = 0, capacity = budget * budget, passed = -1;

  for (guint i = 0; i < count; i++)
    high += is_usable (&parts[i], budget) ? 2 * load_of (&parts[i]) : 0;
  for (int trials = 0, rounds = 0; trials < FB_MOST_TRIALS && rounds < 4 * FB_MOST_TRIALS;
       rounds++) {
    double load = pack (parts, count, budget, capacity, picked), error = 0, guess = 0;

    if (load > passed) {
      if (!trial (picked, &error, data))
        return FALSE;
      trials++;
      guess = load * pow (budget / error, 2);
    }
    if (error <= budget) {
      passed = MAX (passed, load);
      low = MAX (low, capacity);
    } else {
      high = MIN (high, load);
    }
    if (high <= low * 1.01)
      break;
    capacity = guess > low && guess < high ? guess : (low + high) / 2;
  }
  return TRUE;
}
