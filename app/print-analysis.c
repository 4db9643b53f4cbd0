/* The parts of reports that sum up a whole model: totals, health, and a comparison. */
#include "base/json.h"
#include "base/text.h"
#include "print-report.h"
#include "print.h"
#include "table.h"
#include "worker/client/totals.h"

#include <math.h>
#include <stdio.h>

#define BAR_WIDTH 20
/* A graph of fewer groups is summed up by its table of groups. */
#define FEWEST_GROUPS 8
/* A longer list is cut down to the rows that matter. */
#define MOST_ROWS 40
/* Two timings of one graph differ by this share, or by more where their own runs do. */
#define USUAL_NOISE 0.02

static int
slowest_first (gconstpointer a, gconstpointer b, gpointer totals)
{
  double x = fb_group_get_time (fb_json_get_object (totals, a));
  double y = fb_group_get_time (fb_json_get_object (totals, b));

  return (x < y) - (x > y);
}

static int
by_path (gconstpointer a, gconstpointer b, gpointer unused)
{
  return strcmp (a, b);
}

static void
print_totals (JsonObject *totals, const char *kind, GCompareDataFunc order, double whole)
{
  g_autoptr (FbTable) table = fb_table_new (kind, ">groups", ">time", ">share", "", NULL);
  g_autoptr (GList) names = g_list_sort_with_data (json_object_get_members (totals), order, totals);
  g_autofree char *heading = g_strconcat ("Time by ", kind, NULL);

  for (GList *name = names; name; name = name->next) {
    JsonObject *total = fb_json_get_object (totals, name->data);
    double time = fb_group_get_time (total);

    fb_table_add (table, name->data);
    fb_table_take (table, fb_format_count (fb_json_get_int (total, "groups", 0)));
    fb_table_take (table, fb_format_time (time));
    fb_table_take (table, fb_format_share (time / whole));
    fb_table_take (table, fb_format_bar (time / whole, BAR_WIDTH, ""));
  }
  if (names)
    fb_print_heading (heading);
  fb_table_print (table);
}

void
fb_print_totals (JsonObject *report)
{
  JsonObject *totals = fb_json_get_object (report, "totals");
  double whole = 0;
  gint64 n_groups = 0;

  FB_JSON_EACH_MEMBER (op, total, fb_json_get_object (totals, "ops")) {
    whole += fb_group_get_time (fb_json_as_object (total));
    n_groups += fb_json_get_int (fb_json_as_object (total), "groups", 0);
  }
  if (whole == 0 || n_groups < FEWEST_GROUPS)
    return;
  print_totals (fb_json_get_object (totals, "blocks"), "block", by_path, whole);
  print_totals (fb_json_get_object (totals, "ops"), "op", slowest_first, whole);
}

static gboolean
is_bad (JsonObject *stats)
{
  return fb_json_get_int (stats, "nan", 0) + fb_json_get_int (stats, "inf", 0) > 0;
}

static double
find_largest (JsonObject *stats)
{
  return fmax (fabs (fb_json_get_real (stats, "min", 0)),
               fabs (fb_json_get_real (stats, "max", 0)));
}

void
fb_print_health (JsonObject *health)
{
  g_autoptr (FbTable) table =
    fb_table_new ("tensor", ">min", ">max", ">mean", ">NaN", ">inf", NULL);
  const char *first_bad = fb_json_get_string (health, "first_bad", NULL), *widest = NULL;
  guint count = json_object_get_size (health) - 1, n_bad = 0, shown = 0;
  double largest = -1;

  FB_JSON_EACH_MEMBER (wire, node, health) {
    JsonObject *stats = fb_json_as_object (node);
    if (!stats)
      continue;
    n_bad += is_bad (stats);
    if (find_largest (stats) > largest) {
      largest = find_largest (stats);
      widest = wire;
    }
    if (count > MOST_ROWS && (!is_bad (stats) || shown++ >= MOST_ROWS / 4))
      continue;
    fb_table_add (table, wire);
    fb_table_take (table, fb_format_real_at (stats, "min", 5));
    fb_table_take (table, fb_format_real_at (stats, "max", 5));
    fb_table_take (table, fb_format_real_at (stats, "mean", 5));
    fb_table_take (table, fb_format_count (fb_json_get_int (stats, "nan", 0)));
    fb_table_take (table, fb_format_count (fb_json_get_int (stats, "inf", 0)));
  }

  g_autofree char *magnitude = fb_format_real (largest, 5);
  fb_print_heading ("Health");
  fb_table_print (table);
  fb_print_wrapped ("", "%u of %u tensors hold a NaN or an infinity.%s", n_bad, count,
                    count > MOST_ROWS ? " --json lists every tensor." : "");
  if (widest)
    fb_print_wrapped ("", "The largest finite magnitude is %s, in %s.", magnitude, widest);
  if (first_bad)
    fb_print_wrapped ("", "Those in the results begin at %s.", first_bad);
}

/* Lists at most MOST_ROWS, and with @only_changed none that is equal. */
static void
print_errors (JsonObject *errors, const char *kind, const char *heading, gboolean only_changed)
{
  g_autoptr (FbTable) table = fb_table_new (kind, ">rel L2", ">max abs", NULL);
  guint count = 0;

  FB_JSON_EACH_MEMBER (path, node, errors) {
    JsonObject *error = fb_json_as_object (node);
    if ((only_changed && fb_json_get_real (error, "max_abs", 0) == 0) || count++ >= MOST_ROWS)
      continue;
    fb_table_add (table, path);
    fb_table_take (table, fb_format_real_at (error, "rel_l2", 3));
    fb_table_take (table, fb_format_real_at (error, "max_abs", 3));
  }
  if (count > 0)
    fb_print_heading (heading);
  fb_table_print (table);
  if (count > MOST_ROWS)
    fb_print_wrapped ("", "… and %u more. --json lists them all.", count - MOST_ROWS);
}

static char *
format_change (double a, double b, double noise)
{
  g_autofree char *share = fb_format_share (fabs (b / a - 1));

  if (a == 0 || b == 0)
    return NULL;
  if (fabs (b / a - 1) <= noise)
    return g_strdup (noise > 0 ? "within the noise" : "none");
  if (b >= 2 * a) {
    g_autofree char *ratio = fb_format_real (b / a, 3);
    return g_strconcat (ratio, "×", NULL);
  }
  return g_strconcat (b > a ? "+" : "−", share, NULL);
}

static void
add_cost (FbTable *table, const char *name, double a, double b, char *(*format) (double),
          double noise)
{
  fb_table_add (table, name);
  fb_table_take (table, a > 0 ? format (a) : NULL);
  fb_table_take (table, b > 0 ? format (b) : NULL);
  fb_table_take (table, format_change (a, b, noise));
}

static double
get_side (JsonObject *report, const char *key, const char *side)
{
  return fb_json_get_real (fb_json_get_object (report, key), side, 0);
}

static void
add_totals (FbTable *table, JsonObject *report, const char *kind, const char *heading, double noise)
{
  JsonObject *totals = fb_json_get_object (report, "totals");
  JsonObject *a = fb_json_get_object (fb_json_get_object (totals, "a"), kind);
  JsonObject *b = fb_json_get_object (fb_json_get_object (totals, "b"), kind);
  g_autoptr (JsonObject) either = fb_json_copy (a);

  fb_json_merge (either, b);
  if (json_object_get_size (either) > 0) {
    fb_table_add (table, heading);
    for (int column = 1; column < 4; column++)
      fb_table_add (table, "");
  }
  FB_JSON_EACH_MEMBER (name, total, either) {
    g_autofree char *indented = g_strconcat ("  ", name, NULL);
    add_cost (table, indented, fb_group_get_time (fb_json_get_object (a, name)),
              fb_group_get_time (fb_json_get_object (b, name)), fb_format_time, noise);
  }
}

static void
print_list (JsonObject *report, const char *key, const char *lead)
{
  g_autofree char *names = fb_format_names (fb_json_get_array (report, key));

  if (*names)
    fb_print_wrapped (lead, "%s", names);
}

void
fb_print_comparison (JsonObject *report)
{
  g_autoptr (FbTable) table = fb_table_new ("", ">A", ">B", ">change", NULL);
  double a = get_side (report, "time_us", "a"), b = get_side (report, "time_us", "b");
  double noise = fmax (USUAL_NOISE, fmax (1 - get_side (report, "fastest_us", "a") / a,
                                          1 - get_side (report, "fastest_us", "b") / b));

  fb_print_device (fb_json_get_object (report, "device"));
  print_list (report, "only_a", "Only in A: ");
  print_list (report, "only_b", "Only in B: ");
  print_list (report, "reshaped", "Of another shape: ");
  print_errors (fb_json_get_object (report, "outputs"), "output", "Outputs, B against A", FALSE);
  print_errors (fb_json_get_object (report, "nodes"), "node", "Nodes that differ", TRUE);

  add_cost (table, "time", a, b, fb_format_time, noise);
  if (get_side (report, "memory", "a") > 0)
    add_cost (table, "memory", get_side (report, "memory", "a"), get_side (report, "memory", "b"),
              fb_format_bytes, 0);
  add_totals (table, report, "blocks", "time by block", noise);
  add_totals (table, report, "ops", "time by op", noise);
  fb_print_heading ("Time and memory");
  fb_table_print (table);
}
