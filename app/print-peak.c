/* What is alive at the peak of memory. */
#include "base/json.h"
#include "base/text.h"
#include "print-report.h"
#include "print.h"
#include "table.h"

/* A graph of fewer groups has no memory worth a table. */
#define FEWEST_GROUPS 8
#define MOST_OF_A_KIND 5

static void
add_row (FbTable *table, const char *name, const char *type, gint64 count, double bytes,
         double whole)
{
  fb_table_add (table, name);
  fb_table_add (table, type);
  fb_table_take (table, count > 1 ? fb_format_count (count) : g_strdup (""));
  fb_table_take (table, fb_format_bytes (bytes));
  fb_table_take (table, fb_format_share (bytes / whole));
}

static void
add_kind (FbTable *table, JsonObject *peak, const char *key)
{
  JsonObject *kind = fb_json_get_object (peak, key);
  double whole = fb_json_get_real (peak, "bytes", 0);
  guint shown = 0;

  if (fb_json_get_int (kind, "count", 0) > 0)
    add_row (table, key, "", fb_json_get_int (kind, "count", 0),
             fb_json_get_real (kind, "bytes", 0), whole);
  FB_JSON_EACH_OBJECT (tensor, fb_json_get_array (kind, "tensors")) {
    const char *node = fb_json_get_string (tensor, "node", "");
    gint64 count = fb_json_get_int (tensor, "count", 1);
    double bytes = fb_json_get_real (tensor, "bytes", 0);

    if (shown++ == MOST_OF_A_KIND || bytes < whole / 1000 || !fb_json_get (tensor, "shape"))
      break;

    g_autofree char *name = g_strconcat ("  ", fb_json_get_string (tensor, "passes", node), NULL);
    g_autofree char *shape = fb_json_format (fb_json_get (tensor, "shape"), FB_JSON_LINE);
    g_autofree char *type =
      g_strconcat (fb_json_get_string (tensor, "dtype", ""), " ", shape, NULL);
    add_row (table, name, type, count, bytes, whole);
  }
}

void
fb_print_peak (JsonObject *report)
{
  static const char *const kinds[] = { "computed", "inputs", "weights", "prepared" };
  JsonObject *peak = fb_json_get_object (report, "peak");
  double whole = fb_json_get_real (peak, "bytes", 0);
  double workspace = fb_json_get_real (peak, "workspace", 0);
  const char *node = fb_json_get_string (peak, "node", NULL);

  if (!node || fb_json_length (fb_json_get_array (report, "groups")) < FEWEST_GROUPS)
    return;

  g_autoptr (FbTable) table = fb_table_new ("tensor", "type", ">count", ">size", ">share", NULL);
  g_autofree char *size = fb_format_bytes (whole);
  g_autofree char *heading = g_strdup_printf ("Peak memory: %s, while %s runs", size, node);

  for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
    add_kind (table, peak, kinds[i]);
  if (workspace > 0)
    add_row (table, "workspace", "", 1, workspace, whole);
  fb_print_heading (heading);
  fb_table_print (table);
}
