#include "viewer/group-table.h"

#include "base/text.h"
#include "run/control.h"
#include "run/groups.h"
#include "viewer/parts.h"

/* A longer table leaves out its views, which are half of a model's groups. */
#define MOST_WITH_VIEWS 12

typedef enum {
  ORDER,
  NODES,
  BY,
  PASS,
  TIME,
  CHANGE,
  SHARE,
  PEAK,
  FLOPS,
  BYTES,
  WORKSPACE,
  N_COLUMNS
} Column;

#define FB_TYPE_GROUP_ROW (fb_group_row_get_type ())
G_DECLARE_FINAL_TYPE (FbGroupRow, fb_group_row, FB, GROUP_ROW, GObject)

struct _FbGroupRow {
  GObject parent_instance;

  double values[N_COLUMNS]; /* NaN where there is none */
  char *nodes, *by;
};

G_DEFINE_FINAL_TYPE (FbGroupRow, fb_group_row, G_TYPE_OBJECT)

static void
fb_group_row_finalize (GObject *object)
{
  g_free (FB_GROUP_ROW (object)->nodes);
  g_free (FB_GROUP_ROW (object)->by);
  G_OBJECT_CLASS (fb_group_row_parent_class)->finalize (object);
}

static void
fb_group_row_class_init (FbGroupRowClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_group_row_finalize;
}

static void
fb_group_row_init (FbGroupRow *self)
{
}

static double
positive (double value)
{
  return value > 0 && isfinite (value) ? value : NAN;
}

static double
get_cost (const FbRunGroup *group, gboolean floors)
{
  return positive (floors ? fb_json_get_real (group->json, "floor_us", 0) : group->time_us);
}

static gboolean
is_prepared (const FbRunGroup *group)
{
  return fb_json_get_bool (group->json, "prepared", FALSE);
}

static FbGroupRow *
row_new (const FbRunGroup *group, guint index, gboolean floors, double total)
{
  FbGroupRow *row = g_object_new (FB_TYPE_GROUP_ROW, NULL);
  double *values = row->values, per_second = 1e6 / group->time_us;

  values[ORDER] = index;
  values[PASS] = fb_json_get (group->json, "pass") ? (double)fb_run_group_is_backward (group) : NAN;
  values[TIME] = get_cost (group, floors);
  values[CHANGE] = fb_is_change (group->time_us, group->before_us)
                     ? positive (group->time_us / group->before_us)
                     : NAN;
  values[SHARE] = is_prepared (group) ? NAN : values[TIME] / total;
  values[PEAK] = fb_run_group_efficiency (group);
  values[FLOPS] = positive (fb_json_get_real (group->json, "flops", 0) * per_second);
  values[BYTES] = positive (fb_json_get_real (group->json, "bytes", 0) * per_second);
  values[WORKSPACE] = positive (fb_json_get_real (group->json, "workspace", 0));

  row->nodes = fb_run_group_name (group);
  row->by =
    g_strdup (is_prepared (group)                                    ? "Prepared once"
              : fb_json_get_bool (group->json, "provisional", FALSE) ? "Provisional"
                                                                     : fb_run_by_title (group->by));
  return row;
}

/* Only for the rows in view, of perhaps thousands. */
static char *
format_cell (const FbGroupRow *row, Column column)
{
  double value = row->values[column];

  if (isnan (value))
    return g_strdup ("");
  switch (column) {
  case ORDER:
    return g_strdup_printf ("%.0f", value + 1);
  case NODES:
    return g_strdup (row->nodes);
  case BY:
    return g_strdup (row->by);
  case PASS:
    return g_strdup (value > 0 ? "Backward" : "Forward");
  case TIME:
    return fb_format_time (value);
  case CHANGE:
    return fb_format_change (value, 1);
  case SHARE:
  case PEAK:
    return fb_format_share (value);
  case WORKSPACE:
    return fb_format_bytes (value);
  default:
    return fb_format_si (value, column == BYTES ? "B" : "");
  }
}

#define FB_TYPE_GROUP_TABLE (fb_group_table_get_type ())
G_DECLARE_FINAL_TYPE (FbGroupTable, fb_group_table, FB, GROUP_TABLE, AdwBin)

struct _FbGroupTable {
  AdwBin parent_instance;

  FbRunner *runner;
  GtkWidget *list; /* the column view's own */
  GListStore *rows;
  GtkSingleSelection *selection;
  GtkColumnViewColumn *columns[N_COLUMNS];
  gboolean updating;
};

G_DEFINE_FINAL_TYPE (FbGroupTable, fb_group_table, ADW_TYPE_BIN)

static void
on_setup (GtkListItemFactory *factory, GtkListItem *item, gpointer data)
{
  Column column = GPOINTER_TO_INT (data);
  GtkWidget *label = fb_label_new (NULL, column == ORDER ? "numeric dim-label" : "numeric");
  GtkWidget *cell = column == SHARE ? fb_row_new (6) : label;

  g_object_set (label, "hexpand", TRUE, "xalign", column >= NODES && column <= PASS ? 0.0 : 1.0,
                NULL);
  if (column == SHARE) {
    fb_box_add (cell, g_object_new (GTK_TYPE_PROGRESS_BAR, "valign", GTK_ALIGN_CENTER, NULL));
    fb_box_add (cell, label);
  }
  if (column == NODES)
    g_object_set (label, "width-chars", 10, "max-width-chars", 10, "ellipsize",
                  PANGO_ELLIPSIZE_MIDDLE, NULL);
  else
    gtk_label_set_ellipsize (GTK_LABEL (label), PANGO_ELLIPSIZE_NONE);
  gtk_list_item_set_child (item, cell);
}

static void
on_bind (GtkListItemFactory *factory, GtkListItem *item, gpointer data)
{
  Column column = GPOINTER_TO_INT (data);
  FbGroupRow *row = gtk_list_item_get_item (item);
  GtkWidget *cell = gtk_list_item_get_child (item);
  GtkWidget *label = column == SHARE ? gtk_widget_get_last_child (cell) : cell;
  g_autofree char *text = format_cell (row, column);
  double value = row->values[column];

  gtk_label_set_text (GTK_LABEL (label), text);
  if (column == NODES)
    fb_widget_set_tip (label, text);
  if (column == CHANGE) {
    fb_widget_set_class (label, "success", value < 1);
    fb_widget_set_class (label, "error", value > 1);
  }
  if (column == SHARE) {
    gtk_widget_set_visible (gtk_widget_get_first_child (cell), !isnan (value));
    gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (gtk_widget_get_first_child (cell)),
                                   isnan (value) ? 0 : value);
  }
}

/* Figures sort from the largest at the first click, since those are the ones looked for. */
static int
compare_rows (gconstpointer first, gconstpointer second, gpointer data)
{
  const FbGroupRow *a = first, *b = second;
  Column column = GPOINTER_TO_INT (data);
  double x = fmax (a->values[column], 0), y = fmax (b->values[column], 0);

  if (column == NODES || column == BY)
    return column == BY ? g_utf8_collate (a->by, b->by) : g_utf8_collate (a->nodes, b->nodes);
  return column == ORDER ? (x > y) - (x < y) : (x < y) - (x > y);
}

static void
follow_runner (FbGroupTable *self)
{
  GListModel *model = G_LIST_MODEL (self->selection);
  int wanted = fb_runner_get_selected_group (self->runner);
  guint found = GTK_INVALID_LIST_POSITION;

  for (guint i = 0; wanted >= 0 && i < g_list_model_get_n_items (model); i++) {
    g_autoptr (FbGroupRow) row = g_list_model_get_item (model, i);

    if (row->values[ORDER] == wanted)
      found = i;
  }
  self->updating = TRUE;
  gtk_single_selection_set_selected (self->selection, found);
  self->updating = FALSE;
}

static void
scroll_to (FbGroupTable *self, guint position)
{
  if (position < g_list_model_get_n_items (G_LIST_MODEL (self->selection)))
    gtk_widget_activate_action (self->list, "list.scroll-to-item", "u", position);
}

static void
on_group_selected (FbGroupTable *self)
{
  follow_runner (self);
  scroll_to (self, gtk_single_selection_get_selected (self->selection));
}

/* GTK would follow the top row to wherever it has gone. */
static void
on_sorted (FbGroupTable *self)
{
  scroll_to (self, 0);
}

static void
on_selected (FbGroupTable *self)
{
  FbGroupRow *row = gtk_single_selection_get_selected_item (self->selection);
  int index = row ? (int)row->values[ORDER] : -1;

  if (!self->updating && index != fb_runner_get_selected_group (self->runner))
    fb_runner_select_group (self->runner, index);
}

static void
on_activate (FbGroupTable *self, guint position)
{
  g_autoptr (FbGroupRow) row = g_list_model_get_item (G_LIST_MODEL (self->selection), position);
  const FbRunGroup *group = fb_runner_get_groups (self->runner)->pdata[(int)row->values[ORDER]];
  FbDocument *document = fb_runner_get_document (self->runner);

  if (!group->nodes[0])
    return;
  fb_document_reveal (document, group->nodes[0]);
  fb_document_select (document, (const char *const *)group->nodes);
}

void
fb_group_table_update (GtkWidget *table)
{
  FbGroupTable *self = FB_GROUP_TABLE (table);
  GPtrArray *groups = fb_runner_get_groups (self->runner);
  g_autoptr (GPtrArray) rows = g_ptr_array_new_with_free_func (g_object_unref);
  gboolean floors = fb_runner_only_plans (self->runner), filled[N_COLUMNS] = { FALSE };
  double total = 0;

  FB_EACH (FbRunGroup, group, groups)
    total += is_prepared (group) ? 0 : fmax (get_cost (group, floors), 0);
  for (guint i = 0; i < groups->len; i++) {
    if (groups->len > MOST_WITH_VIEWS && g_str_equal (((FbRunGroup *)groups->pdata[i])->by, "view"))
      continue;

    FbGroupRow *row = row_new (groups->pdata[i], i, floors, total);
    for (int column = 0; column < N_COLUMNS; column++)
      filled[column] |= !isnan (row->values[column]);
    g_ptr_array_add (rows, row);
  }
  self->updating = TRUE;
  g_list_store_splice (self->rows, 0, g_list_model_get_n_items (G_LIST_MODEL (self->rows)),
                       rows->pdata, rows->len);
  for (int column = PASS; column < N_COLUMNS; column++)
    gtk_column_view_column_set_visible (self->columns[column], filled[column]);
  gtk_column_view_column_set_title (self->columns[TIME], floors ? "Floor" : "Time");
  follow_runner (self);
}

static void
fb_group_table_class_init (FbGroupTableClass *klass)
{
}

static void
fb_group_table_init (FbGroupTable *self)
{
  static const char *const titles[N_COLUMNS] = {
    "#",     "Nodes",   "Run by", "Pass",    "Time",      "Change",
    "Share", "Of peak", "FLOP/s", "Bytes/s", "Workspace",
  };
  GtkColumnView *view = GTK_COLUMN_VIEW (gtk_column_view_new (NULL));

  self->rows = g_list_store_new (FB_TYPE_GROUP_ROW);

  GtkSortListModel *sorted = gtk_sort_list_model_new (
    G_LIST_MODEL (self->rows), g_object_ref (gtk_column_view_get_sorter (view)));
  g_autoptr (GtkSingleSelection) selection = gtk_single_selection_new (G_LIST_MODEL (sorted));

  self->selection = selection;
  g_object_set (selection, "autoselect", FALSE, "can-unselect", TRUE, NULL);
  for (int i = 0; i < N_COLUMNS; i++) {
    GtkListItemFactory *factory = gtk_signal_list_item_factory_new ();
    g_autoptr (GtkColumnViewColumn) column = gtk_column_view_column_new (titles[i], factory);
    g_autoptr (GtkSorter) sorter =
      GTK_SORTER (gtk_custom_sorter_new (compare_rows, GINT_TO_POINTER (i), NULL));

    g_signal_connect (factory, "setup", G_CALLBACK (on_setup), GINT_TO_POINTER (i));
    g_signal_connect (factory, "bind", G_CALLBACK (on_bind), GINT_TO_POINTER (i));
    g_object_set (column, "sorter", sorter, "expand", i == NODES, "resizable", i == NODES, NULL);
    gtk_column_view_append_column (view, column);
    self->columns[i] = column;
  }
  g_object_set (view, "model", selection, "reorderable", FALSE, NULL);
  self->list = gtk_widget_get_last_child (GTK_WIDGET (view));
  fb_table_align_titles (GTK_WIDGET (view), 1 << NODES | 1 << BY | 1 << PASS);
  g_signal_connect_object (gtk_column_view_get_sorter (view), "changed", G_CALLBACK (on_sorted),
                           self, G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  gtk_widget_add_css_class (GTK_WIDGET (view), "data-table");
  fb_widget_set_label (GTK_WIDGET (view), "Groups");
  g_signal_connect_object (selection, "notify::selected-item", G_CALLBACK (on_selected), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_swapped (view, "activate", G_CALLBACK (on_activate), self);
  adw_bin_set_child (ADW_BIN (self), g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", view, NULL));
}

GtkWidget *
fb_group_table_new (FbRunner *runner)
{
  FbGroupTable *self = g_object_new (FB_TYPE_GROUP_TABLE, NULL);

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  g_signal_connect_object (runner, "group-selected", G_CALLBACK (on_group_selected), self,
                           G_CONNECT_SWAPPED);
  return GTK_WIDGET (self);
}
