#include "run/groups.h"

#include "base/text.h"

#include <math.h>

/* Timings of one kernel differ by this much from run to run. */
#define NOISE 0.02

static void
group_free (gpointer data)
{
  FbRunGroup *group = data;

  json_object_unref (group->json);
  g_strfreev (group->nodes);
  g_free (group->identity);
  g_free (group->caption);
  g_free (group);
}

const char *
fb_run_by_title (const char *by)
{
  static const char *const titles[][2] = {
    { "cudnn", "cuDNN" }, { "cublas", "cuBLAS" }, { "kernel", "Own kernel" },
    { "view", "View" },   { "cpu", "CPU" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (titles); i++)
    if (g_str_equal (by, titles[i][0]))
      return titles[i][1];
  return by;
}

char *
fb_format_share (double share)
{
  g_autofree char *number =
    share >= 0.0995 ? g_strdup_printf ("%.0f", 100 * share) : fb_format_real (100 * share, 2);

  return g_strconcat (number, "%", NULL);
}

gboolean
fb_is_change (double time, double before)
{
  return isfinite (time / before) && fabs (time / before - 1) >= NOISE;
}

char *
fb_format_change (double time, double before)
{
  double ratio = time / before;

  if (!fb_is_change (time, before))
    return NULL;
  if (ratio < 3)
    return g_strdup_printf ("%s%.0f%%", ratio > 1 ? "+" : "−", 100 * fabs (ratio - 1));
  return g_strdup_printf ("×%.0f", ratio);
}

char *
fb_run_group_name (const FbRunGroup *group)
{
  char *const *nodes = group->nodes;
  gsize common = nodes[0] && nodes[1] ? strlen (nodes[0]) : 0;

  for (char *const *node = nodes; *node; node++)
    while (common > 0 && (nodes[0][common - 1] != '/' || strncmp (nodes[0], *node, common) != 0))
      common--;

  GString *name = g_string_new_len (nodes[0], (gssize)common);
  for (char *const *node = nodes; *node; node++)
    g_string_append_printf (name, "%s%s", node > nodes ? ", " : common ? "{" : "", *node + common);
  return g_string_free (g_string_append (name, common ? "}" : ""), FALSE);
}

gboolean
fb_run_group_is_backward (const FbRunGroup *group)
{
  return g_str_equal (fb_json_get_string (group->json, "pass", ""), "backward");
}

double
fb_run_group_efficiency (const FbRunGroup *group)
{
  double floor_us = fb_json_get_real (group->json, "floor_us", NAN);

  return floor_us > 0 && group->time_us > 0 ? floor_us / group->time_us : NAN;
}

/* Takes @part. */
static void
add_part (GString *text, const char *before, char *part, const char *after)
{
  g_string_append_printf (text, "%s%s%s%s", text->len ? " · " : "", before, part ? part : "",
                          after);
  g_free (part);
}

static char *
make_caption (const FbRunGroup *group)
{
  GString *text = g_string_new (fb_run_by_title (group->by));
  double floor_us = fb_json_get_real (group->json, "floor_us", NAN);
  double efficiency = fb_run_group_efficiency (group);

  if (fb_json_get_bool (group->json, "prepared", FALSE))
    return g_string_free (g_string_assign (text, "Prepared once"), FALSE);
  if (fb_run_group_is_backward (group))
    g_string_prepend (text, "∇ ");
  if (group->time_us > 0)
    add_part (text, "", fb_format_time (group->time_us), "");
  else if (floor_us > 0)
    add_part (text, "floor ", fb_format_time (floor_us), "");
  if (fb_json_get_bool (group->json, "provisional", FALSE))
    add_part (text, "provisional", NULL, "");
  else if (efficiency >= 0.005)
    add_part (text, "", fb_format_share (efficiency), " of peak");
  if (fb_json_get_bool (group->json, "pinned", FALSE))
    add_part (text, "pinned", NULL, "");
  if (!fb_json_get_bool (group->json, "deterministic", TRUE))
    add_part (text, "nondeterministic", NULL, "");
  return g_string_free (text, FALSE);
}

GPtrArray *
fb_run_groups_new (JsonObject *report, const FbTimes *before)
{
  GPtrArray *groups = g_ptr_array_new_with_free_func (group_free);
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  FB_JSON_EACH_OBJECT (json, fb_json_get_array (report, "groups")) {
    FbRunGroup *group = g_new0 (FbRunGroup, 1);
    g_autoptr (GStrvBuilder) nodes = g_strv_builder_new ();

    FB_JSON_EACH (node, fb_json_get_array (json, "nodes"))
      g_strv_builder_add (nodes, fb_json_as_string (node, ""));
    group->json = json_object_ref (json);
    group->nodes = g_strv_builder_end (nodes);
    group->by = fb_json_get_string (json, "by", "");
    group->why = fb_json_get_string (json, "why", NULL);
    group->cut = fb_json_get_string (json, "cut", NULL);
    group->time_us = fb_json_get_real (json, "time_us", NAN);
    group->caption = make_caption (group);

    char *ids = g_strjoinv (" ", group->nodes);
    int earlier = GPOINTER_TO_INT (g_hash_table_lookup (seen, ids));

    group->identity = g_strdup_printf ("%s #%d", ids, earlier);
    g_hash_table_replace (seen, ids, GINT_TO_POINTER (earlier + 1));

    const double *same = before ? g_hash_table_lookup (before->groups, group->identity) : NULL;

    group->before_us = same && !fb_json_get_bool (json, "provisional", FALSE) ? *same : NAN;
    g_ptr_array_add (groups, group);
  }
  return groups;
}

FbTimes *
fb_times_new (JsonObject *report, GPtrArray *groups)
{
  FbTimes *times = g_rc_box_new (FbTimes);

  times->whole = fb_report_time (report);
  times->groups = g_hash_table_new (g_str_hash, g_str_equal);
  times->identities = g_string_chunk_new (65536);
  times->values = g_new (double, groups->len);
  for (guint i = 0; i < groups->len; i++) {
    const FbRunGroup *group = groups->pdata[i];

    times->values[i] = group->time_us;
    g_hash_table_insert (times->groups, g_string_chunk_insert (times->identities, group->identity),
                         &times->values[i]);
  }
  return times;
}

FbTimes *
fb_times_ref (FbTimes *times)
{
  return g_rc_box_acquire (times);
}

static void
clear_times (gpointer data)
{
  FbTimes *times = data;

  g_hash_table_unref (times->groups);
  g_string_chunk_free (times->identities);
  g_free (times->values);
}

void
fb_times_unref (FbTimes *times)
{
  g_rc_box_release_full (times, clear_times);
}

int
fb_run_groups_find (GPtrArray *groups, const FbRunGroup *group)
{
  int overlapping = -1;

  for (int i = (int)groups->len - 1; i >= 0; i--) {
    const FbRunGroup *other = groups->pdata[i];

    if (g_str_equal (other->identity, group->identity))
      return i;
    if (group->nodes[0] && g_strv_contains ((const char *const *)other->nodes, group->nodes[0]))
      overlapping = i;
  }
  return overlapping;
}

double
fb_report_time (JsonObject *report)
{
  return fb_json_get_real (fb_json_get_object (report, "time_us"), "median", NAN);
}

double
fb_report_memory (JsonObject *report)
{
  return fb_json_get_real (report, "memory",
                           fb_json_get_real (fb_json_get_object (report, "peak"), "bytes", 0));
}

double
fb_report_floor (JsonObject *report)
{
  double floor_us = fb_json_get_real (report, "floor_us", 0);

  return floor_us > 0 ? floor_us : NAN;
}

static const char *
describe_verdict (JsonObject *report)
{
  JsonObject *written = fb_json_get_object (report, "as_written");
  JsonObject *whole = fb_json_get_object (report, "whole_graph");
  gboolean refused = written && !fb_json_get_bool (written, "accepted", FALSE);

  if (!whole)
    return NULL;
  if (!fb_json_get_bool (whole, "accepted", FALSE))
    return "cuDNN does not take this graph whole";
  if (!fb_json_get_bool (whole, "correct", TRUE))
    return "cuDNN takes this graph whole, but its first engine is wrong";
  if (!fb_json_get_bool (whole, "correct", FALSE))
    return refused ? "cuDNN refuses this graph as written, and accepts it rewritten"
                   : "cuDNN accepts this graph whole, untried";
  if (refused)
    return "cuDNN takes this graph whole once it is rewritten";
  return "cuDNN takes this graph whole";
}

char *
fb_report_summarise (JsonObject *report, double before_us)
{
  GString *text = g_string_new (NULL);
  JsonObject *device = fb_json_get_object (report, "device");
  gboolean gpu = g_str_equal (fb_json_get_string (device, "kind", ""), "cuda");
  gboolean tuned = fb_json_get_bool (fb_json_get_object (report, "time_us"), "tuned", TRUE);
  double time = fb_report_time (report), estimate = fb_json_get_real (report, "estimate_us", 0);
  guint kernels = 0, verified = 0, provisional = 0;

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    if (g_str_equal (fb_json_get_string (group, "by", ""), "view")
        || fb_json_get_bool (group, "prepared", FALSE))
      continue;
    kernels++;
    verified += fb_json_get_bool (group, "verified", FALSE);
    provisional += fb_json_get_bool (group, "provisional", FALSE);
  }

  /* One run says nothing of its noise. */
  gboolean steady =
    tuned && fb_json_get_int (fb_json_get_object (report, "time_us"), "runs", 0) != 1;
  g_autofree char *change = steady ? fb_format_change (time, before_us) : NULL;
  if (!isnan (time))
    add_part (text, "", fb_format_time (time), tuned ? "" : ", not yet tuned");
  else if (estimate > 0)
    add_part (text, "At least ", fb_format_time (estimate), ", not measured");
  if (fb_json_get (report, "passes") && text->len > 0)
    add_part (text, "forward and backward", NULL, "");
  if (change)
    add_part (text, change, NULL, " since the last edit");
  if (kernels > 0)
    add_part (text, "", g_strdup_printf ("%u %s", kernels, gpu ? "kernel" : "group"),
              kernels > 1 ? "s" : "");
  if (provisional > 0)
    add_part (text, "provisional", NULL, "");
  else if (gpu && kernels > 0 && !isnan (time))
    add_part (text, verified == kernels ? "verified" : "not verified", NULL, "");
  if (describe_verdict (report))
    add_part (text, describe_verdict (report), NULL, "");
  return g_string_free (text, FALSE);
}

char *
fb_report_first_error (JsonObject *report)
{
  FB_JSON_EACH_OBJECT (json, fb_json_get_array (report, "diagnostics")) {
    g_autoptr (FbDiagnostic) diagnostic = fb_diagnostic_from_json (json);

    if (diagnostic->severity == FB_SEVERITY_ERROR)
      return fb_diagnostic_format (diagnostic);
  }
  return NULL;
}
