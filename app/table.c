#include "table.h"

#include <stdio.h>

struct _FbTable {
  GPtrArray *cells; /* the headings first */
  GArray *right;    /* of gboolean, for each column */
};

FbTable *
fb_table_new (const char *heading, ...)
{
  FbTable *table = g_new (FbTable, 1);
  va_list args;

  table->cells = g_ptr_array_new_with_free_func (g_free);
  table->right = g_array_new (FALSE, FALSE, sizeof (gboolean));
  va_start (args, heading);
  for (; heading; heading = va_arg (args, const char *))
    fb_table_add_column (table, heading);
  va_end (args);
  return table;
}

void
fb_table_free (FbTable *table)
{
  g_ptr_array_unref (table->cells);
  g_array_unref (table->right);
  g_free (table);
}

void
fb_table_add_column (FbTable *table, const char *heading)
{
  gboolean right = *heading == '>';

  g_array_append_val (table->right, right);
  fb_table_add (table, heading + right);
}

void
fb_table_add (FbTable *table, const char *text)
{
  g_ptr_array_add (table->cells, g_utf8_make_valid (text ? text : "", -1));
}

void
fb_table_take (FbTable *table, char *text)
{
  fb_table_add (table, text);
  g_free (text);
}

static int
measure (const char *text)
{
  int width = 0;

  for (; *text; text = g_utf8_next_char (text)) {
    gunichar c = g_utf8_get_char (text);

    width += c < 0x80 ? 1 : g_unichar_iszerowidth (c) ? 0 : 1 + g_unichar_iswide (c);
  }
  return width;
}

void
fb_table_print (FbTable *table)
{
  guint n_columns = table->right->len, n_cells = table->cells->len;
  g_autofree int *widths = g_new0 (int, n_columns);
  int owed = 0; /* spaces are held back, so that no line ends in them */

  if (n_columns == 0 || n_cells <= n_columns)
    return;
  for (guint i = 0; i < n_cells; i++)
    widths[i % n_columns] = MAX (widths[i % n_columns], measure (table->cells->pdata[i]));
  for (guint i = 0; i < n_cells; i++) {
    const char *text = table->cells->pdata[i];
    guint column = i % n_columns;
    int spare = widths[column] - measure (text);
    gboolean right = g_array_index (table->right, gboolean, column);

    owed += right ? spare : 0;
    if (*text) {
      printf ("%*s%s", owed, "", text);
      owed = 0;
    }
    owed += (right ? 0 : spare) + 2;
    if (column == n_columns - 1 || i == n_cells - 1) {
      putchar ('\n');
      owed = 0;
    }
  }
}
