#include "base/json.h"
#include "base/text.h"
#include "fold.h"
#include "print-report.h"
#include "print.h"
#include "table.h"

#include <math.h>
#include <stdio.h>

#define NOTE_WIDTH 14

static char *
format_rate (JsonObject *group, const char *key, const char *unit)
{
  double rate = fb_json_get_real (group, key, 0) / fb_json_get_real (group, "time_us", 0) * 1e6;
  return isnormal (rate) ? fb_format_si (rate, unit) : NULL;
}

static char *
format_bytes_at (JsonObject *object, const char *key)
{
  double bytes = fb_json_get_real (object, key, 0);
  return bytes > 0 ? fb_format_bytes (bytes) : NULL;
}

static gboolean
is_prepared (JsonObject *group)
{
  return fb_json_get_bool (group, "prepared", FALSE);
}

static double
sum_of (JsonArray *groups, const char *key)
{
  double sum = 0;

  FB_JSON_EACH_OBJECT (group, groups)
    sum += is_prepared (group) ? 0 : fb_json_get_real (group, key, 0);
  return sum;
}

static const char *
describe_check (JsonObject *group)
{
  const char *by = fb_json_get_string (group, "by", "");

  if (!fb_json_get (group, "verified") || g_str_equal (by, "cpu") || g_str_equal (by, "view"))
    return NULL;
  return fb_json_get_bool (group, "verified", FALSE) ? "verified" : "NOT verified";
}

enum {
  NUMBER,
  NODES,
  DIRECTION,
  PASSES,
  BY,
  TIME,
  SHARE,
  FLOOR,
  OF_PEAK,
  FLOPS,
  BANDWIDTH,
  WORKSPACE,
  ENGINE,
  CHECK,
  N_COLUMNS
};

static guint
number_of (JsonObject *group)
{
  return (guint)fb_json_get_int (group, "number", 0);
}

static void
fill_row (char **cells, JsonObject *group, double total)
{
  double time = fb_json_get_real (group, "time_us", NAN),
         floor_us = fb_json_get_real (group, "floor_us", 0);
  const char *engine = fb_json_get_string (group, "engine", NULL);

  cells[NUMBER] = g_strdup_printf ("%u", number_of (group));
  if (fb_json_get (group, "count"))
    cells[PASSES] = fb_format_count (fb_json_get_int (group, "count", 1));
  cells[NODES] = fb_format_names (fb_json_get_array (group, "nodes"));
  cells[DIRECTION] = g_strdup (fb_json_get_string (group, "pass", NULL));
  cells[BY] = g_strdup (fb_json_get_string (group, "by", NULL));
  if (g_strcmp0 (cells[BY], "view") == 0)
    return;
  if (is_prepared (group)) {
    cells[ENGINE] = g_strdup ("prepared once, from weights");
    return;
  }
  cells[TIME] = fb_format_time_at (group, "time_us");
  cells[SHARE] = fb_format_share (time / total);
  cells[FLOOR] = floor_us > 0 ? fb_format_time (floor_us) : NULL;
  cells[OF_PEAK] = floor_us > 0 ? fb_format_share (floor_us / time) : NULL;
  cells[FLOPS] = format_rate (group, "flops", "FLOP/s");
  cells[BANDWIDTH] = format_rate (group, "bytes", "B/s");
  cells[WORKSPACE] = format_bytes_at (group, "workspace");
  cells[ENGINE] =
    engine
      ? g_strconcat (engine, fb_json_get_bool (group, "pinned", FALSE) ? " (pinned)" : "", NULL)
      : NULL;
  cells[CHECK] = isnan (time) ? NULL : g_strdup (describe_check (group));
}

/* Leaves out the columns that no row fills, so plans, the CPU and the GPU share their tables. Frees
 * @cells and the strings in it. */
static void
print_filled_columns (const char *const *headings, guint n_columns, char **cells, guint n_rows)
{
  g_autoptr (FbTable) table = fb_table_new (NULL, NULL);
  guint used = 0;

  for (guint i = 0; i < n_rows * n_columns; i++)
    used |= cells[i] ? 1U << (i % n_columns) : 0;
  for (guint column = 0; column < n_columns; column++)
    if (used & (1U << column))
      fb_table_add_column (table, headings[column]);
  for (guint i = 0; i < n_rows * n_columns; i++)
    if (used & (1U << (i % n_columns)))
      fb_table_take (table, cells[i]);
  fb_table_print (table);
  g_free (cells);
}

/* A longer table leaves out its views. */
#define MOST_WITH_VIEWS 12

static void
print_table (JsonArray *groups)
{
  static const char *const headings[N_COLUMNS] = { ">#",       "nodes",    "",         ">passes",
                                                   "by",       ">time",    ">share",   ">floor",
                                                   ">of peak", ">compute", ">traffic", ">workspace",
                                                   "engine",   "" };
  char **cells = g_new0 (char *, (fb_json_length (groups) + 1) * N_COLUMNS);
  double total = sum_of (groups, "time_us");
  guint n_rows = 0;
  gint64 n_views = 0;

  FB_JSON_EACH_OBJECT (group, groups)
    if (fb_json_length (groups) > MOST_WITH_VIEWS
        && g_str_equal (fb_json_get_string (group, "by", ""), "view"))
      n_views += fb_json_get_int (group, "count", 1);
    else
      fill_row (cells + n_rows++ * N_COLUMNS, group, total);
  print_filled_columns (headings, N_COLUMNS, cells, n_rows);
  if (n_views > 0)
    fb_print_wrapped ("", "Left out: %" G_GINT64_FORMAT " %s no time.", n_views,
                      n_views == 1 ? "view, which takes" : "views, which take");
}

static char *
describe_candidate (JsonObject *candidate)
{
  GString *text = g_string_new (NULL);

  FB_JSON_EACH_MEMBER (knob, value, fb_json_get_object (candidate, "knobs"))
    g_string_append_printf (text, "%s=%" G_GINT64_FORMAT " ", knob, fb_json_as_int (value, 0));
  FB_JSON_EACH (note, fb_json_get_array (candidate, "notes"))
    g_string_append_printf (text, "[%s] ", fb_json_as_string (note, ""));
  g_string_append (text, fb_json_get_string (candidate, "why", ""));

  g_autofree char *whole = g_string_free (text, FALSE);
  return g_strchomp (fb_format_plain (whole));
}

static void
print_candidates (JsonObject *group, guint number)
{
  static const char *const headings[] = { "",      "candidate",  "by",           "state",
                                          ">time", ">workspace", ">error/bound", "" };
  JsonArray *candidates = fb_json_get_array (group, "candidates");
  if (fb_json_length (candidates) == 0)
    return;

  g_autofree char *nodes = fb_format_names (fb_json_get_array (group, "nodes"));
  g_autofree char *heading = g_strdup_printf ("Candidates of group %u: %s", number, nodes);
  char **cells = g_new0 (char *, fb_json_length (candidates) * G_N_ELEMENTS (headings)),
       **cell = cells;
  guint n_rows = 0;

  FB_JSON_EACH_OBJECT (candidate, candidates) {
    const char *id = fb_json_get_string (candidate, "id", "");

    *cell++ = g_strdup (g_str_equal (id, fb_json_get_string (group, "engine", "")) ? "*" : "");
    *cell++ = g_strdup (id);
    *cell++ = g_strdup (fb_json_get_string (candidate, "by", NULL));
    *cell++ = g_strdup (fb_json_get_string (candidate, "state", NULL));
    *cell++ = fb_format_time_at (candidate, "time_us");
    *cell++ = format_bytes_at (candidate, "workspace");
    *cell++ = fb_format_real_at (candidate, "error", 2);
    *cell++ = describe_candidate (candidate);
    n_rows++;
  }
  fb_print_heading (heading);
  print_filled_columns (headings, G_N_ELEMENTS (headings), cells, n_rows);
}

static guint
count_state (JsonObject *group, const char *state)
{
  guint count = 0;

  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group, "candidates"))
    count += g_str_equal (fb_json_get_string (candidate, "state", ""), state);
  return count;
}

static char *
format_lead (guint number, const char *label)
{
  g_autofree char *text = g_strdup_printf ("%u %s", number, label);
  return g_strdup_printf ("%-*s ", NOTE_WIDTH, text);
}

/* Returns whether there was anything to say. */
static gboolean
print_reasons (JsonObject *group, guint number, gboolean is_first)
{
  const char *why = fb_json_get_string (group, "why", NULL),
             *cut = fb_json_get_string (group, "cut", NULL);
  guint n_wrong = count_state (group, "wrong"), n_crashed = count_state (group, "crashed");
  g_autofree char *why_lead = format_lead (number, "not cuDNN"),
                  *cut_lead = format_lead (number, "ends here");
  g_autofree char *fix_lead = format_lead (number, "fix"),
                  *bad_lead = format_lead (number, "rejected");

  if (!why && !cut && !n_wrong && !n_crashed
      && fb_json_length (fb_json_get_array (group, "fixes")) == 0)
    return FALSE;
  if (is_first)
    putchar ('\n');
  if (why)
    fb_print_wrapped (why_lead, "%s", why);
  if (cut)
    fb_print_wrapped (cut_lead, "%s", cut);
  fb_print_fixes (fix_lead, group);
  if (n_wrong || n_crashed)
    fb_print_wrapped (bad_lead, "Of its candidates, %u gave wrong numbers and %u crashed.", n_wrong,
                      n_crashed);
  return TRUE;
}

static void
print_total (JsonObject *report, JsonArray *groups)
{
  JsonObject *time = fb_json_get_object (report, "time_us");
  g_autofree char *median = fb_format_time_at (time, "median"),
                  *least = fb_format_time_at (time, "min");
  double floor_us = fb_json_get_real (report, "floor_us", sum_of (groups, "floor_us"));
  g_autofree char *faster = fb_format_time_at (fb_json_get_object (report, "faster"), "time_us");
  g_autofree char *floor_text = floor_us > 0 ? fb_format_time (floor_us) : NULL;
  g_autofree char *estimate = fb_format_time_at (report, "estimate_us");
  g_autoptr (GString) line = g_string_new (NULL);
  gint64 runs = fb_json_get_int (time, "runs", 1);

  if (median && least && runs > 1)
    g_string_printf (line, "%s in all: the median of %" G_GINT64_FORMAT " runs, the fastest %s.",
                     median, runs, least);
  else if (median)
    g_string_printf (line, "%s in all.", median);
  if (floor_text)
    g_string_append_printf (line, "%sThe floor is %s.", line->len ? " " : "", floor_text);
  if (estimate)
    g_string_append_printf (line, " With the launch of each kernel, expect at least %s.", estimate);
  if (median && !fb_json_get_bool (time, "tuned", TRUE))
    g_string_append (line, " Not tuned: faster candidates may exist.");
  if (faster)
    g_string_append_printf (line, " With `--engines fastest` it would take about %s.", faster);
  if (line->len)
    fb_print_heading (line->str);
}

static void
print_passes (JsonObject *report)
{
  JsonObject *passes = fb_json_get_object (report, "passes");
  gboolean is_timed = fb_json_get (passes, "forward_us") != NULL;
  g_autofree char *forward =
    fb_format_time_at (passes, is_timed ? "forward_us" : "forward_floor_us");
  g_autofree char *backward =
    fb_format_time_at (passes, is_timed ? "backward_us" : "backward_floor_us");
  g_autofree char *saved = fb_format_bytes (fb_json_get_real (passes, "saved_bytes", 0));
  g_autofree char *varying = fb_format_names (fb_json_get_array (report, "nondeterministic"));

  if (forward && backward)
    fb_print_wrapped ("", "The %s to %s forward and %s backward, with %s kept between them.",
                      is_timed ? "groups' times come" : "groups' floors come", forward, backward,
                      saved);
  else if (passes)
    fb_print_wrapped ("", "%s is kept between the forward and the backward pass.", saved);
  if (*varying)
    fb_print_wrapped ("", "Sums in no fixed order let the last bits differ from run to run in %s.",
                      varying);
}

void
fb_print_groups (JsonObject *report, gboolean with_candidates)
{
  g_autoptr (JsonArray) groups = fb_fold_groups (fb_json_get_array (report, "groups"));
  gboolean has_said = FALSE;

  if (fb_json_length (groups) > 0)
    fb_print_heading ("Groups");
  print_table (groups);
  FB_JSON_EACH_OBJECT (group, groups)
    has_said |= print_reasons (group, number_of (group), !has_said);
  FB_JSON_EACH_OBJECT (group, with_candidates ? groups : NULL)
    print_candidates (group, number_of (group));
  fb_print_totals (report);
  fb_print_peak (report);
  print_total (report, groups);
  print_passes (report);
}
