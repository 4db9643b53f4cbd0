#include "viewer/cost-tree.h"

#include "base/text.h"
#include "run/analysis.h"
#include "run/control.h"
#include "run/groups.h"
#include "viewer/details.h"
#include "viewer/parts.h"

typedef enum {
  NAME,
  TIME,
  SHARE,
  FORWARD,
  BACKWARD,
  FLOOR,
  BASELINE,
  CHANGE,
  DIFFERENCE,
  N_COLUMNS
} Column;

#define FB_TYPE_COST_TREE (fb_cost_tree_get_type ())
G_DECLARE_FINAL_TYPE (FbCostTree, fb_cost_tree, FB, COST_TREE, AdwBin)

struct _FbCostTree {
  AdwBin parent_instance;

  FbRunner *runner;
  FbCostKind kind;
  GtkEditable *filter;
  GListStore *tops;
  GtkTreeListModel *rows;
  GtkColumnViewColumn *columns[N_COLUMNS];
  GHashTable *expanded; /* of keys, so that a new report keeps the same branches open */
  char *shown;          /* see describe_state */
};

G_DEFINE_FINAL_TYPE (FbCostTree, fb_cost_tree, ADW_TYPE_BIN)

static gboolean
is_filtered (FbCostTree *self)
{
  return *gtk_editable_get_text (self->filter) != '\0';
}

static char *
format_cell (FbCostTree *self, const FbCost *cost, Column column)
{
  switch (column) {
  case NAME:
    return g_strdup (is_filtered (self) ? cost->key : cost->name);
  case TIME:
    return cost->group >= 0 ? fb_format_time (cost->time_us) : NULL;
  case SHARE:
    return cost->group >= 0 ? fb_format_share (cost->share) : NULL;
  case FORWARD:
    return cost->time_us > cost->backward_us ? fb_format_time (cost->time_us - cost->backward_us)
                                             : NULL;
  case BACKWARD:
    return cost->backward_us > 0 ? fb_format_time (cost->backward_us) : NULL;
  case FLOOR:
    return cost->floor_us > 0 ? fb_format_time (cost->floor_us) : NULL;
  case BASELINE:
    return cost->baseline_us > 0 ? fb_format_time (cost->baseline_us) : NULL;
  case CHANGE:
    if (cost->group < 0 || cost->baseline_us == 0)
      return g_strdup (cost->group < 0 ? "gone" : "new");
    return NULL;
  default:
    if (isnan (cost->difference))
      return NULL;
    return cost->difference > 0 ? fb_format_real (cost->difference, 2) : g_strdup ("equal");
  }
}

static Column
column_of (GtkListItemFactory *factory)
{
  return GPOINTER_TO_INT (g_object_get_data (G_OBJECT (factory), "column"));
}

static void
on_setup (GtkListItemFactory *factory, GtkListItem *item)
{
  Column column = column_of (factory);
  GtkWidget *label = fb_label_new (NULL, column == NAME ? NULL : "numeric"), *cell = label;

  if (column == NAME) {
    g_object_set (label, "width-chars", 12, "max-width-chars", 12, "hexpand", TRUE, "ellipsize",
                  PANGO_ELLIPSIZE_START, NULL);
    cell = g_object_new (GTK_TYPE_TREE_EXPANDER, "child", label, NULL);
  } else {
    g_object_set (label, "xalign", 1.0, "hexpand", TRUE, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
  }
  if (column == SHARE) {
    g_object_set (label, "width-chars", 6, NULL);
    cell = fb_row_new (6);
    fb_box_add (cell, g_object_new (GTK_TYPE_PROGRESS_BAR, "valign", GTK_ALIGN_CENTER, NULL));
    fb_box_add (cell, label);
  }
  g_object_set_data (G_OBJECT (item), "label", label);
  gtk_list_item_set_child (item, cell);
}

static void
on_bind (GtkListItemFactory *factory, GtkListItem *item, FbCostTree *self)
{
  Column column = column_of (factory);
  GtkTreeListRow *row = gtk_list_item_get_item (item);
  GtkWidget *cell = gtk_list_item_get_child (item);
  GtkWidget *label = g_object_get_data (G_OBJECT (item), "label");
  g_autoptr (FbCost) cost = gtk_tree_list_row_get_item (row);
  g_autofree char *text = format_cell (self, cost, column);

  if (column == CHANGE)
    fb_change_show (label, cost->time_us, cost->baseline_us,
                    fb_cost_changed_by_chance (cost) ? INFINITY
                                                     : fb_runner_get_noise (self->runner));
  if (column != CHANGE || text)
    gtk_label_set_text (GTK_LABEL (label), text ? text : "");
  if (column == NAME) {
    gtk_tree_expander_set_list_row (GTK_TREE_EXPANDER (cell), row);
    fb_widget_set_tip (label, cost->key);
  }
  if (column == SHARE)
    gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (gtk_widget_get_first_child (cell)),
                                   cost->share);
}

static GListModel *
list_children (gpointer item, gpointer data)
{
  GListModel *children = G_LIST_MODEL (FB_COST (item)->children);

  return g_list_model_get_n_items (children) > 0 ? g_object_ref (children) : NULL;
}

static void
note_expanded (FbCostTree *self)
{
  for (guint i = 0; i < g_list_model_get_n_items (G_LIST_MODEL (self->rows)); i++) {
    g_autoptr (GtkTreeListRow) row = gtk_tree_list_model_get_row (self->rows, i);
    g_autoptr (FbCost) cost = gtk_tree_list_row_get_item (row);

    if (gtk_tree_list_row_get_expanded (row))
      g_hash_table_add (self->expanded, g_strdup (cost->key));
    else
      g_hash_table_remove (self->expanded, cost->key);
  }
}

static void
restore_expanded (FbCostTree *self, gboolean open_slowest)
{
  for (guint i = 0; i < g_list_model_get_n_items (G_LIST_MODEL (self->rows)); i++) {
    g_autoptr (GtkTreeListRow) row = gtk_tree_list_model_get_row (self->rows, i);
    g_autoptr (FbCost) cost = gtk_tree_list_row_get_item (row);

    if ((i == 0 && open_slowest) || g_hash_table_contains (self->expanded, cost->key))
      gtk_tree_list_row_set_expanded (row, TRUE);
  }
}

/* The outermost branches whose names hold @text. */
static void
collect (GPtrArray *found, FbCost *parent, const char *text)
{
  for (guint i = 0; i < g_list_model_get_n_items (G_LIST_MODEL (parent->children)); i++) {
    g_autoptr (FbCost) cost = g_list_model_get_item (G_LIST_MODEL (parent->children), i);
    g_autofree char *key = g_ascii_strdown (cost->key, -1);

    if (strstr (key, text))
      g_ptr_array_add (found, g_object_ref (cost));
    else
      collect (found, cost, text);
  }
}

/* Text that differs whenever the rows would. Refilling them for less would lose the selection. */
static char *
describe_state (FbCostTree *self)
{
  return g_strdup_printf ("%u %a %d %d %s", fb_runner_get_serial (self->runner),
                          fb_runner_get_time (self->runner), fb_runner_is_comparing (self->runner),
                          fb_runner_get_differences (self->runner)->answer != NULL,
                          gtk_editable_get_text (self->filter));
}

static void
refill (FbCostTree *self)
{
  g_autoptr (FbCost) root = fb_costs_new (self->runner, self->kind);
  g_autoptr (GPtrArray) tops = g_ptr_array_new_with_free_func (g_object_unref);
  g_autofree char *text = g_ascii_strdown (gtk_editable_get_text (self->filter), -1);
  gboolean comparing = fb_runner_is_comparing (self->runner);
  gboolean plans = fb_runner_only_plans (self->runner);
  gboolean has_values = comparing && self->kind == FB_COSTS_BY_BLOCK && !plans;
  gboolean has_passes = !comparing && fb_json_get (fb_runner_get_report (self->runner), "passes");
  guint n_old = g_list_model_get_n_items (G_LIST_MODEL (self->tops));

  if (comparing)
    fb_costs_compare (root, fb_runner_get_baseline (self->runner)->costs[self->kind]);
  if (has_values)
    fb_costs_set_differences (
      root, fb_document_get_graph (fb_runner_get_document (self->runner)),
      fb_json_get_object (fb_runner_get_differences (self->runner)->answer, "nodes"));
  collect (tops, root, g_strstrip (text));
  note_expanded (self);
  fb_widget_yield_focus (GTK_WIDGET (self));
  g_list_store_splice (self->tops, 0, n_old, tops->pdata, tops->len);
  restore_expanded (self, n_old == 0);
  gtk_column_view_column_set_title (self->columns[TIME], plans ? "Estimate" : "Time");
  gtk_column_view_column_set_visible (
    self->columns[FLOOR], !comparing && fb_report_floor (fb_runner_get_report (self->runner)) > 0);
  gtk_column_view_column_set_visible (self->columns[FORWARD], has_passes);
  gtk_column_view_column_set_visible (self->columns[BACKWARD], has_passes);
  gtk_column_view_column_set_visible (self->columns[BASELINE], comparing);
  gtk_column_view_column_set_visible (self->columns[CHANGE], comparing);
  gtk_column_view_column_set_visible (self->columns[DIFFERENCE], has_values);
}

static void
update (FbCostTree *self)
{
  g_autofree char *state = describe_state (self);

  if (!gtk_widget_get_mapped (GTK_WIDGET (self)) || g_strcmp0 (state, self->shown) == 0
      || (self->shown && fb_runner_is_stale (self->runner)))
    return;
  g_free (self->shown);
  self->shown = g_steal_pointer (&state);
  refill (self);
}

static void
on_activate (FbCostTree *self, guint position)
{
  g_autoptr (GtkTreeListRow) row = gtk_tree_list_model_get_row (self->rows, position);
  g_autoptr (FbCost) cost = gtk_tree_list_row_get_item (row);

  if (cost->group < 0)
    return;
  if (gtk_tree_list_row_is_expandable (row))
    gtk_tree_list_row_set_expanded (row, TRUE);
  else
    fb_runner_select_group (self->runner, cost->group);
  fb_document_reveal (fb_runner_get_document (self->runner), cost->path);
}

static void
fb_cost_tree_finalize (GObject *object)
{
  FbCostTree *self = FB_COST_TREE (object);

  g_hash_table_unref (self->expanded);
  g_free (self->shown);
  G_OBJECT_CLASS (fb_cost_tree_parent_class)->finalize (object);
}

static void
fb_cost_tree_class_init (FbCostTreeClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_cost_tree_finalize;
}

static void
fb_cost_tree_init (FbCostTree *self)
{
  static const char *const titles[N_COLUMNS] = {
    "Name", "Time", "Share", "Forward", "Backward", "Floor", "Baseline", "Change", "Relative L2",
  };

  self->expanded = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->tops = g_list_store_new (FB_TYPE_COST);
  self->rows =
    gtk_tree_list_model_new (G_LIST_MODEL (self->tops), FALSE, FALSE, list_children, NULL, NULL);

  GtkSingleSelection *selection = gtk_single_selection_new (G_LIST_MODEL (self->rows));
  GtkWidget *view = gtk_column_view_new (GTK_SELECTION_MODEL (selection));

  g_object_set (selection, "autoselect", FALSE, "can-unselect", TRUE, NULL);
  for (int i = 0; i < N_COLUMNS; i++) {
    GtkListItemFactory *factory = gtk_signal_list_item_factory_new ();
    g_autoptr (GtkColumnViewColumn) column = gtk_column_view_column_new (titles[i], factory);

    g_object_set_data (G_OBJECT (factory), "column", GINT_TO_POINTER (i));
    g_signal_connect (factory, "setup", G_CALLBACK (on_setup), NULL);
    g_signal_connect_object (factory, "bind", G_CALLBACK (on_bind), self, 0);
    gtk_column_view_column_set_expand (column, i == NAME);
    gtk_column_view_append_column (GTK_COLUMN_VIEW (view), column);
    self->columns[i] = column;
  }
  fb_table_align_titles (view, 1 << NAME);
  gtk_column_view_set_reorderable (GTK_COLUMN_VIEW (view), FALSE);
  gtk_widget_add_css_class (view, "data-table");
  fb_widget_set_label (view, "Totals");
  g_signal_connect_swapped (view, "activate", G_CALLBACK (on_activate), self);
  g_signal_connect_after (self, "map", G_CALLBACK (update), NULL);
  adw_bin_set_child (ADW_BIN (self), g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", view, NULL));
}

GtkWidget *
fb_cost_tree_new (FbRunner *runner, FbCostKind kind, GtkEditable *filter)
{
  FbCostTree *self = g_object_new (FB_TYPE_COST_TREE, NULL);

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  self->filter = fb_widget_keep (GTK_WIDGET (self), filter);
  self->kind = kind;
  g_signal_connect_object (runner, "analysed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (filter, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  return GTK_WIDGET (self);
}
