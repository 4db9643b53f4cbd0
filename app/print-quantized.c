#include "print-quantized.h"

#include "base/fold-path.h"
#include "base/text.h"
#include "print-report.h"
#include "print.h"
#include "quantize/search.h"
#include "table.h"

typedef struct {
  char *name;
  guint count, n_quantized;
  double before, after;
} Row;

static void
row_free (Row *row)
{
  g_free (row->name);
  g_free (row);
}

static double
get_side (JsonObject *object, const char *key, const char *side)
{
  return fb_json_get_real (fb_json_get_object (object, key), side, 0);
}

static void
count_product (Row *row, JsonObject *product)
{
  row->count++;
  row->n_quantized += fb_json_get_bool (product, "quantized", FALSE);
  row->before += get_side (product, "weight_bytes", "a");
  row->after += get_side (product, "weight_bytes", "b");
}

static void
add_row (FbTable *table, const Row *row)
{
  fb_table_add (table, row->name);
  fb_table_take (table, g_strdup_printf ("%u of %u", row->n_quantized, row->count));
  fb_table_take (table, fb_format_bytes (row->before));
  fb_table_take (table, fb_format_bytes (row->after));
}

/* The passes of a repeat share a row. */
static void
print_products (JsonObject *report)
{
  g_autoptr (FbTable) table = fb_table_new ("product", ">quantised", ">weights", ">now", NULL);
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) rows = g_ptr_array_new_with_free_func ((GDestroyNotify)row_free);
  Row total = { (char *)"all" };

  FB_JSON_EACH_OBJECT (product, fb_json_get_array (report, "products")) {
    g_autofree char *name = fb_fold_path (fb_json_get_string (product, "path", ""));
    Row *row = g_hash_table_lookup (by_name, name);

    if (!row) {
      row = g_new0 (Row, 1);
      row->name = g_steal_pointer (&name);
      g_hash_table_insert (by_name, row->name, row);
      g_ptr_array_add (rows, row);
    }
    count_product (row, product);
    count_product (&total, product);
  }
  FB_EACH (Row, row, rows)
    add_row (table, row);
  if (rows->len > 1)
    add_row (table, &total);
  if (rows->len > 0)
    fb_print_heading ("Products");
  fb_table_print (table);
}

/* Single parts are many, and listed only if one of them won. */
static void
print_choices (JsonObject *report)
{
  g_autoptr (FbTable) table =
    fb_table_new (">products", ">rel L2", ">time", ">memory", ">weights", "", NULL);
  double budget = fb_json_get_real (report, "budget", 0);

  FB_JSON_EACH_OBJECT (choice, fb_json_get_array (report, "choices")) {
    gboolean is_chosen = choice == fb_search_get_chosen (report);

    if (!is_chosen && g_str_equal (fb_json_get_string (choice, "kind", ""), "part"))
      continue;
    fb_table_take (table,
                   fb_format_count (fb_json_length (fb_json_get_array (choice, "products"))));
    fb_table_take (table, fb_format_real_at (choice, "rel_l2", 3));
    fb_table_take (table, fb_format_time_at (choice, "time_us"));
    fb_table_take (table, fb_format_bytes (fb_json_get_real (choice, "memory", 0)));
    fb_table_take (table, fb_format_bytes (fb_json_get_real (choice, "weight_bytes", 0)));
    fb_table_add (table, is_chosen                                         ? "chosen"
                         : fb_json_get_real (choice, "rel_l2", 0) > budget ? "over the budget"
                                                                           : NULL);
  }
  fb_print_device (fb_json_get_object (report, "device"));
  if (g_str_equal (fb_json_get_string (report, "goal", ""), "weight_bytes"))
    fb_print_wrapped ("", "The CPU only emulates narrow dtypes, so the choice is for the fewest "
                          "bytes of weights. On a GPU it is for the least time.");
  fb_print_heading ("Choices measured");
  fb_table_print (table);
}

void
fb_print_quantized (JsonObject *report)
{
  if (fb_json_get (report, "choices"))
    print_choices (report);
  print_products (report);
  fb_print_wrapped ("", "Wrote %s.",
                    fb_json_as_string (fb_json_at (fb_json_get_array (report, "files"), 0), ""));
}
