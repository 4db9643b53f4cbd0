#include "worker/sweep/sweep-points.h"

#include "base/diagnostic.h"
#include "base/error.h"
#include "base/expr.h"
#include "base/json.h"
#include "worker/sweep/sweep.h"

#include <math.h>
#include <string.h>

static gboolean
read_whole (const char *text, gssize length, gint64 *value)
{
  g_autofree char *word = g_strstrip (g_strndup (text, length < 0 ? strlen (text) : (gsize)length));
  return g_ascii_string_to_signed (word, 10, -G_MAXINT32, G_MAXINT32, value, NULL);
}

/* FROM..TO, FROM..TO+STEP or FROM..TO*FACTOR */
static gboolean
add_range (JsonArray *values, const char *text, const char *dots, GError **error)
{
  const char *rest = dots + strlen (".."), *sign = strpbrk (rest, "+*");
  gboolean multiplies = sign && *sign == '*';
  gint64 from = 0, to = 0, step = 1;

  if (!read_whole (text, dots - text, &from) || !read_whole (rest, sign ? sign - rest : -1, &to)
      || (sign && !read_whole (sign + 1, -1, &step)) || to < from || step < 1 + multiplies
      || (multiplies && from < 1))
    return fb_fail (error, FB_ERROR_USAGE,
                    "\"%s\" is no rising range, as 128..1024+128 and 1..4096*2 are.", text);
  for (gint64 value = from; value <= to && fb_json_length (values) <= FB_MAX_SWEEP_POINTS;
       value = multiplies ? value * step : value + step)
    json_array_add_int_element (values, value);
  return TRUE;
}

static gboolean
add_values (JsonArray *values, const char *text, GError **error)
{
  const char *dots = strstr (text, "..");
  g_autoptr (GError) problem = NULL;
  FbFraction value;

  if (dots)
    return add_range (values, text, dots, error);
  if (text[0] == '0' && g_ascii_isdigit (text[1]))
    return fb_fail (error, FB_ERROR_USAGE,
                    "\"%s\" looks like the end of a larger number. Commas part the values: write "
                    "1024 and not 1,024.",
                    text);
  if (!fb_expr_evaluate (text, NULL, &value, &problem))
    return fb_fail (error, FB_ERROR_USAGE, "%s", problem->message);
  json_array_add_element (values, value.den == 1
                                    ? fb_json_int (value.num)
                                    : fb_json_real ((double)value.num / (double)value.den));
  return TRUE;
}

JsonArray *
fb_sweep_parse_values (const char *values, GError **error)
{
  g_autoptr (JsonArray) parsed = json_array_new ();
  g_auto (GStrv) items = g_strsplit (values, ",", -1);

  for (char **item = items; *item; item++)
    if (*g_strstrip (*item) && !add_values (parsed, *item, error))
      return NULL;
  if (fb_json_length (parsed) == 0) {
    fb_fail (error, FB_ERROR_USAGE, "There are no values. Give some, as in 128,256,512.");
    return NULL;
  }
  return g_steal_pointer (&parsed);
}

JsonArray *
fb_sweep_make_points (JsonObject *dims)
{
  JsonArray *points = json_array_new ();
  guint total = 1;

  FB_JSON_EACH_MEMBER (name, values, dims)
    total *= fb_json_length (fb_json_as_array (values));
  for (guint i = 0; i < total; i++) {
    JsonObject *chosen = json_object_new ();
    guint period = total;

    FB_JSON_EACH_MEMBER (name, node, dims) {
      JsonArray *values = fb_json_as_array (node);
      period /= fb_json_length (values);
      fb_json_set (chosen, name,
                   json_node_copy (fb_json_at (values, i / period % fb_json_length (values))));
    }
    json_array_add_object_element (
      points,
      fb_json_object ("dims", fb_json_from_object (chosen), "ok", fb_json_bool (FALSE), "device",
                      fb_json_null (), "time_us", fb_json_null (), "floor_us", fb_json_null (),
                      "diagnostics", fb_json_from_array (json_array_new ()), "pending",
                      fb_json_bool (TRUE), NULL));
  }
  return points;
}

static JsonNode *
real_or_null (double value)
{
  return isfinite (value) ? fb_json_real (value) : fb_json_null ();
}

void
fb_sweep_end_point (JsonObject *point, JsonObject *report, JsonObject *device)
{
  gboolean ok = fb_json_get_bool (report, "ok", FALSE);
  const char *name = fb_json_get_string (device, "name", NULL);

  fb_json_set (point, "pending", NULL);
  fb_json_set (point, "ok", fb_json_bool (ok));
  fb_json_set (point, "device", name ? fb_json_string (name) : fb_json_null ());
  fb_json_set (point, "host", fb_json_string (fb_json_get_string (device, "host", NULL)));
  fb_json_set (point, "uuid", fb_json_string (fb_json_get_string (device, "uuid", NULL)));
  fb_json_set (
    point, "time_us",
    real_or_null (ok ? fb_json_get_real (fb_json_get_object (report, "time_us"), "median", NAN)
                     : NAN));
  fb_json_set (point, "floor_us", real_or_null (fb_json_get_real (report, "floor_us", NAN)));
  if (fb_json_get (report, "estimate_us"))
    fb_json_set (point, "estimate_us", json_node_copy (fb_json_get (report, "estimate_us")));
  FB_JSON_EACH (diagnostic, fb_json_get_array (report, "diagnostics"))
    fb_json_push (point, "diagnostics", json_node_copy (diagnostic));
}

char *
fb_sweep_explain_gap (JsonObject *point)
{
  FB_JSON_EACH_OBJECT (object, fb_json_get_array (point, "diagnostics")) {
    g_autoptr (FbDiagnostic) diagnostic = fb_diagnostic_from_json (object);
    if (diagnostic->severity == FB_SEVERITY_ERROR)
      return fb_diagnostic_format (diagnostic);
  }
  return NULL;
}

static void
append_text (GString *csv, const char *text, char end)
{
  g_autoptr (GString) cell = g_string_new (text);

  /* A spreadsheet would run it as a formula. */
  if (cell->len > 0 && strchr ("=+-@\t\r", cell->str[0]))
    g_string_prepend_c (cell, '\'');
  if (strpbrk (cell->str, ",;\"\r\n")) {
    g_string_replace (cell, "\"", "\"\"", 0);
    g_string_append_c (g_string_prepend_c (cell, '"'), '"');
  }
  g_string_append_printf (csv, "%s%c", cell->str, end);
}

static void
append_number (GString *csv, JsonNode *node)
{
  if (fb_json_is_number (node))
    fb_json_append (csv, node);
  g_string_append_c (csv, ',');
}

char *
fb_sweep_points_to_csv (JsonArray *points)
{
  GString *csv = g_string_new (NULL);

  FB_JSON_EACH_MEMBER (name, value,
                       fb_json_get_object (fb_json_as_object (fb_json_at (points, 0)), "dims"))
    append_text (csv, name, ',');
  g_string_append (csv, "time_us,floor_us,ok,device,host,error\n");

  FB_JSON_EACH_OBJECT (point, points) {
    g_autofree char *gap = fb_json_get_bool (point, "pending", FALSE)
                             ? g_strdup ("not run")
                             : fb_sweep_explain_gap (point);

    FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (point, "dims"))
      append_number (csv, value);
    append_number (csv, fb_json_get (point, "time_us"));
    append_number (csv, fb_json_get (point, "floor_us"));
    append_text (csv, fb_json_get_bool (point, "ok", FALSE) ? "true" : "false", ',');
    append_text (csv, fb_json_get_string (point, "device", ""), ',');
    append_text (csv, fb_json_get_string (point, "host", ""), ',');
    append_text (csv, gap, '\n');
  }
  return g_string_free (csv, FALSE);
}
