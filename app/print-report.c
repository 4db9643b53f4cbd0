#include "print-report.h"

#include "base/fold-path.h"
#include "base/json.h"
#include "base/text.h"
#include "print.h"
#include "table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define NAMES_WIDTH 44
#define BAR_WIDTH 40
/* More experts than this get a block each, in place of a line. */
#define MOST_BARS 16
#define BLOCKS_PER_LINE 64

/* How many bytes the paths in @list have in common, up to and with a slash. */
static gsize
measure_common_block (JsonArray *list)
{
  const char *first = fb_json_as_string (fb_json_at (list, 0), "");
  gsize length = fb_json_length (list) > 1 ? strlen (first) : 0;

  FB_JSON_EACH (node, list)
    while (
      length > 0
      && (first[length - 1] != '/' || strncmp (first, fb_json_as_string (node, ""), length) != 0))
      length--;
  return length;
}

char *
fb_format_names (JsonArray *list)
{
  g_autoptr (GString) text = g_string_new (NULL);
  guint count = fb_json_length (list), shown = 0;
  gsize common = measure_common_block (list);

  FB_JSON_EACH (node, list) {
    const char *name = fb_json_as_string (node, "") + common;
    if (shown > 0 && shown + 1 < count
        && g_utf8_strlen (text->str, -1) + g_utf8_strlen (name, -1) > NAMES_WIDTH) {
      g_string_append_printf (text, " and %u more", count - shown);
      break;
    }
    g_string_append_printf (text, shown++ ? ", %s" : "%s", name);
  }
  return g_strdup_printf (common ? "%.*s{%s}" : "%.*s%s", (int)common,
                          fb_json_as_string (fb_json_at (list, 0), ""), text->str);
}

char *
fb_format_time_at (JsonObject *object, const char *key)
{
  return fb_json_is_number (fb_json_get (object, key))
           ? fb_format_time (fb_json_get_real (object, key, 0))
           : NULL;
}

char *
fb_format_real_at (JsonObject *object, const char *key, int digits)
{
  JsonNode *node = fb_json_get (object, key);
  return node && !JSON_NODE_HOLDS_NULL (node) ? fb_format_real (fb_json_as_real (node, NAN), digits)
                                              : NULL;
}

void
fb_print_device (JsonObject *device)
{
  g_autoptr (GString) line = g_string_new (fb_json_get_string (device, "name", ""));
  const char *cudnn = fb_json_get_string (device, "cudnn", NULL);
  const char *host = fb_json_get_string (device, "host", g_get_host_name ());
  const char *why = fb_json_get_string (device, "why", NULL);

  if (g_str_equal (fb_json_get_string (device, "kind", ""), "cpu"))
    g_string_prepend (line, "CPU: ");
  if (!g_str_equal (host, g_get_host_name ()))
    g_string_append_printf (line, " on %s", host);
  if (cudnn)
    g_string_append_printf (line, " · cuDNN %s", cudnn);
  if (fb_json_get_bool (device, "profile", FALSE))
    g_string_append (line, " · planned from a profile, with floors in place of times");
  fb_print_wrapped ("", "%s", line->str);
  if (why)
    fb_print_wrapped ("No GPU is used: ", "%s", why);
}

static void
print_outputs (JsonObject *outputs)
{
  g_autoptr (FbTable) table =
    fb_table_new ("output", "dtype", "shape", ">min", ">max", ">mean", ">NaN", ">inf", NULL);
  gboolean verified = FALSE;

  FB_JSON_EACH_MEMBER (id, node, outputs)
    verified |= fb_json_get (fb_json_as_object (node), "error") != NULL;
  for (const char *const *heading =
         (const char *const[]){ ">max abs error", ">rel L2", ">tolerance", "", NULL };
       verified && *heading; heading++)
    fb_table_add_column (table, *heading);

  FB_JSON_EACH_MEMBER (id, node, outputs) {
    JsonObject *output = fb_json_as_object (node), *error = fb_json_get_object (output, "error");

    fb_table_add (table, id);
    fb_table_add (table, fb_json_get_string (output, "dtype", NULL));
    fb_table_take (table, fb_json_get (output, "shape")
                            ? fb_json_format (fb_json_get (output, "shape"), FB_JSON_LINE)
                            : NULL);
    fb_table_take (table, fb_format_real_at (output, "min", 5));
    fb_table_take (table, fb_format_real_at (output, "max", 5));
    fb_table_take (table, fb_format_real_at (output, "mean", 5));
    fb_table_take (table, fb_format_count (fb_json_get_int (output, "nan", 0)));
    fb_table_take (table, fb_format_count (fb_json_get_int (output, "inf", 0)));
    if (!verified)
      continue;
    fb_table_take (table, fb_format_real_at (error, "max_abs", 3));
    fb_table_take (table, fb_format_real_at (error, "rel_l2", 3));
    fb_table_take (table, fb_format_real_at (error, "tolerance", 3));
    fb_table_add (table, fb_json_get_bool (error, "ok", FALSE) ? "ok" : "WRONG");
  }
  if (outputs && json_object_get_size (outputs) > 0)
    fb_print_heading ("Outputs");
  fb_table_print (table);
}

void
fb_print_fixes (const char *lead, JsonObject *owner)
{
  FB_JSON_EACH_OBJECT (fix, fb_json_get_array (owner, "fixes")) {
    g_autoptr (GString) edits = g_string_new (NULL);

    FB_JSON_EACH_OBJECT (edit, fb_json_get_array (fix, "edits")) {
      const char *attr = fb_json_get_string (edit, "attr", NULL);
      JsonNode *value = fb_json_get (edit, "value");
      g_autofree char *text =
        value && !JSON_NODE_HOLDS_NULL (value) ? fb_json_excerpt (value) : NULL;

      if (attr)
        g_string_append_printf (edits, "%s%s.%s %s%s", edits->len ? ", " : " (",
                                fb_json_get_string (edit, "node", ""), attr, text ? "= " : "unset",
                                text ? text : "");
    }
    fb_print_wrapped (lead, "%s%s%s", fb_json_get_string (fix, "label", ""), edits->str,
                      edits->len ? ")" : "");
  }
}

static void
print_verdict (const char *lead, JsonObject *verdict)
{
  JsonNode *correct = fb_json_get (verdict, "correct");
  const char *why = fb_json_get_string (verdict, "why", "");
  g_autofree char *part = fb_format_names (fb_json_get_array (verdict, "nodes"));
  const char *outcome = !fb_json_get_bool (verdict, "accepted", FALSE) ? "refused."
                        : !correct || JSON_NODE_HOLDS_NULL (correct)   ? "accepted."
                        : fb_json_as_bool (correct, FALSE)             ? "accepted, and right."
                                                                       : "accepted, but WRONG.";

  if (!verdict)
    return;
  fb_print_wrapped (lead, "%s%s%s", outcome, *why ? " " : "", why);
  if (*part)
    fb_print_wrapped ("  smallest part  ", "%s", part);
  fb_print_fixes ("  fix            ", verdict);
}

/* Those of a repeat's later passes are left out. */
static void
print_rewrites (JsonArray *rewrites)
{
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  FB_JSON_EACH_OBJECT (rewrite, rewrites) {
    g_autofree char *line = g_strconcat (fb_json_get_string (rewrite, "node", ""), ": ",
                                         fb_json_get_string (rewrite, "message", ""), NULL);

    if (g_hash_table_add (seen, fb_fold_path (line)))
      fb_print_wrapped ("rewrite          ", "%s", line);
  }
}

static void
print_verdicts (JsonObject *report)
{
  JsonObject *as_written = fb_json_get_object (report, "as_written"),
             *whole = fb_json_get_object (report, "whole_graph");

  if (!as_written && !whole)
    return;
  fb_print_heading ("As one cuDNN operation graph");
  print_verdict ("as written       ", as_written);
  print_rewrites (fb_json_get_array (report, "rewrites"));
  print_verdict ("normalised       ", whole);
}

static void
print_fp8 (JsonObject *nodes)
{
  g_autoptr (FbTable) table =
    fb_table_new ("node", "dtype", ">saturated", ">flushed to 0", ">rel L2 error", ">max abs error",
                  ">amax", ">scale from amax", NULL);

  FB_JSON_EACH_MEMBER (id, node, nodes) {
    JsonObject *figures = fb_json_as_object (node);

    fb_table_add (table, id);
    fb_table_add (table, fb_json_get_string (figures, "dtype", NULL));
    fb_table_take (table, fb_format_share (fb_json_get_real (figures, "saturated", NAN)));
    fb_table_take (table, fb_format_share (fb_json_get_real (figures, "flushed", NAN)));
    fb_table_take (table, fb_format_real_at (figures, "rel_l2", 3));
    fb_table_take (table, fb_format_real_at (figures, "max_abs", 3));
    fb_table_take (table, fb_format_real_at (figures, "amax", 5));
    fb_table_take (table, fb_format_real_at (figures, "scale", 5));
  }
  if (nodes)
    fb_print_heading ("FP8, against the unquantised values");
  fb_table_print (table);
}

static void
print_expert_bars (JsonArray *rows, double most)
{
  g_autoptr (FbTable) table = fb_table_new (">expert", ">rows", "", NULL);

  for (guint e = 0; e < fb_json_length (rows); e++) {
    gint64 count = fb_json_as_int (fb_json_at (rows, e), 0);
    fb_table_take (table, fb_format_count (e));
    fb_table_take (table, fb_format_count (count));
    fb_table_take (table, fb_format_bar ((double)count / most, BAR_WIDTH, ""));
  }
  fb_table_print (table);
}

static void
print_expert_blocks (JsonArray *rows, double most)
{
  static const char *const heights[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

  for (guint e = 0, n = fb_json_length (rows); e < n; e++) {
    double height = ceil (8 * fb_json_as_real (fb_json_at (rows, e), 0) / most);
    if (e % BLOCKS_PER_LINE == 0)
      printf ("%6u  ", e);
    printf ("%s%s", heights[(int)CLAMP (height, 0, 8)],
            (e + 1) % BLOCKS_PER_LINE == 0 || e + 1 == n ? "\n" : "");
  }
}

static void
print_moe (JsonObject *nodes)
{
  JsonNode *before = NULL;

  if (nodes)
    fb_print_heading ("Rows per expert");
  FB_JSON_EACH_MEMBER (id, node, nodes) {
    JsonObject *figures = fb_json_as_object (node);
    JsonArray *rows = fb_json_get_array (figures, "rows");
    g_autofree char *imbalance = fb_format_real_at (figures, "imbalance", 3);
    gint64 most = 1;

    if (before && json_node_equal (before, node)) {
      fb_print_wrapped ("", "%s: the same.", id);
      continue;
    }
    before = node;
    FB_JSON_EACH (count, rows)
      most = MAX (most, fb_json_as_int (count, 0));
    fb_print_wrapped ("",
                      "%s: the busiest of %u experts has %" G_GINT64_FORMAT
                      " rows, %s× the mean; %" G_GINT64_FORMAT " empty.",
                      id, fb_json_length (rows), most, imbalance ? imbalance : "?",
                      fb_json_get_int (figures, "empty", 0));
    if (fb_json_length (rows) <= MOST_BARS)
      print_expert_bars (rows, (double)most);
    else
      print_expert_blocks (rows, (double)most);
  }
}

void
fb_print_report (JsonObject *report, gboolean with_candidates)
{
  if (!fb_json_get (report, "groups"))
    return;
  fb_print_device (fb_json_get_object (report, "device"));
  print_outputs (fb_json_get_object (report, "outputs"));
  if (fb_json_get_object (report, "health"))
    fb_print_health (fb_json_get_object (report, "health"));
  print_fp8 (fb_json_get_object (report, "fp8"));
  print_moe (fb_json_get_object (report, "moe"));
  print_verdicts (report);
  fb_print_groups (report, with_candidates);
}
