#include "run/analysis.h"
#include "run/groups.h"
#include "viewer/cost-tree.h"
#include "viewer/details.h"
#include "viewer/group-table.h"
#include "viewer/pages.h"
#include "viewer/parts.h"

#define FB_TYPE_TIMINGS_PAGE (fb_timings_page_get_type ())
G_DECLARE_FINAL_TYPE (FbTimingsPage, fb_timings_page, FB, TIMINGS_PAGE, AdwBin)

struct _FbTimingsPage {
  AdwBin parent_instance;

  FbRunner *runner;
  JsonObject *report; /* the one shown */
  gboolean stale;

  GtkStack *stack, *tables, *tabs;
  GtkWidget *placeholder, *content, *filter, *blocks, *table, *overview, *details, *memory,
    *roofline;
};

G_DEFINE_FINAL_TYPE (FbTimingsPage, fb_timings_page, ADW_TYPE_BIN)

static void
show_details (FbTimingsPage *self)
{
  GPtrArray *groups = fb_runner_get_groups (self->runner);
  int index = groups->len == 1 ? 0 : fb_runner_get_selected_group (self->runner);

  fb_box_empty (self->details);
  if (index >= 0)
    fb_group_details (self->details, self->runner, groups->pdata[index]);
  else
    fb_box_add (self->details, fb_prose_new ("Choose a group in the table or on the canvas to "
                                             "see the engines that could run it.",
                                             "dim-label"));
  gtk_widget_queue_draw (self->roofline);
}

/* A graph without blocks has a tree only to compare its nodes with the baseline's. */
static void
offer_tree (FbTimingsPage *self)
{
  FbGraph *graph = fb_document_get_graph (fb_runner_get_document (self->runner));
  GtkStackPage *page = gtk_stack_get_page (self->tables, self->blocks);
  gboolean has_blocks = fb_graph_get_blocks (graph)->len > 0;
  gboolean offered = has_blocks || fb_runner_get_baseline (self->runner);

  gtk_stack_page_set_title (page, has_blocks ? "By Block" : "By Node");
  if (offered == gtk_stack_page_get_visible (page))
    return;
  gtk_stack_page_set_visible (page, offered);
  gtk_stack_set_visible_child (self->tables, offered ? self->blocks : self->table);
}

static void
show_memory (FbTimingsPage *self)
{
  if (!gtk_widget_get_mapped (self->memory))
    return;
  fb_box_empty (self->memory);
  fb_peak_memory (self->memory, self->runner);
}

static void
show_overview (FbTimingsPage *self)
{
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;
  offer_tree (self);
  fb_box_empty (self->overview);
  fb_run_overview (self->overview, self->runner);
}

static void
on_table_chosen (FbTimingsPage *self)
{
  if (gtk_widget_get_root (GTK_WIDGET (self)))
    gtk_widget_set_visible (self->filter,
                            gtk_stack_get_visible_child (self->tables) != self->table);
}

static void
update (FbTimingsPage *self)
{
  JsonObject *report = fb_runner_get_report (self->runner);
  gboolean stale = fb_runner_is_stale (self->runner), running = fb_runner_is_running (self->runner);
  g_autofree char *failure = running ? NULL : fb_report_first_error (report);

  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;
  fb_placeholder_set (self->placeholder,
                      running   ? "Running…"
                      : failure ? "The Run Failed"
                                : "No Timings",
                      running || failure
                        ? failure
                        : "The groups of a graph and their times show here once it has run.");
  gtk_stack_set_visible_child (
    self->stack, fb_runner_get_groups (self->runner)->len > 0 ? self->content : self->placeholder);
  if (report == self->report && stale == self->stale)
    return;
  if (report != self->report)
    fb_group_table_update (self->table);
  g_clear_pointer (&self->report, json_object_unref);
  self->report = report ? json_object_ref (report) : NULL;
  self->stale = stale;
  fb_widget_set_class (self->content, "stale", stale);
  show_details (self);
  show_memory (self);
}

static void
on_group_selected (FbTimingsPage *self)
{
  GtkScrolledWindow *scroller =
    GTK_SCROLLED_WINDOW (gtk_stack_get_child_by_name (self->tabs, "group"));

  show_details (self);
  gtk_adjustment_set_value (gtk_scrolled_window_get_vadjustment (scroller), 0);
  if (gtk_stack_get_visible_child (self->tabs) != self->roofline)
    gtk_stack_set_visible_child_name (
      self->tabs, fb_runner_get_selected_group (self->runner) >= 0 ? "group" : "overview");
}

static void
fb_timings_page_dispose (GObject *object)
{
  g_clear_pointer (&FB_TIMINGS_PAGE (object)->report, json_object_unref);
  G_OBJECT_CLASS (fb_timings_page_parent_class)->dispose (object);
}

static void
fb_timings_page_class_init (FbTimingsPageClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = fb_timings_page_dispose;
}

static void
fb_timings_page_init (FbTimingsPage *self)
{
  self->stack = GTK_STACK (gtk_stack_new ());
  self->placeholder = fb_placeholder_new ();
  gtk_stack_add_child (self->stack, self->placeholder);
  adw_bin_set_child (ADW_BIN (self), GTK_WIDGET (self->stack));
  gtk_widget_add_css_class (GTK_WIDGET (self), "result-page");
  g_signal_connect_after (self, "map", G_CALLBACK (update), NULL);
  g_signal_connect_after (self, "map", G_CALLBACK (show_overview), NULL);
}

static GtkWidget *
add_tab (FbTimingsPage *self, const char *name, const char *title)
{
  GtkWidget *box = fb_column_new (8);

  gtk_widget_add_css_class (box, "result-column");
  gtk_widget_set_name (box, name);
  gtk_stack_add_titled (self->tabs,
                        g_object_new (GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy",
                                      GTK_POLICY_NEVER, "child", box, NULL),
                        name, title);
  return box;
}

static GtkWidget *
colour_button_new (void)
{
  g_autoptr (GMenu) menu = g_menu_new ();

  fb_menu_add (menu, "Nothing", "run.colour", "none");
  fb_menu_add (menu, "Time", "run.colour", "time");
  fb_menu_add (menu, "Time Above the Floor", "run.colour", "floor");
  fb_menu_add (menu, "Range of Values", "run.colour", "range");
  fb_menu_add (menu, "Range of Gradients", "run.colour", "gradient");
  fb_menu_add (menu, "Error against f64", "run.colour", "error");
  fb_menu_add (menu, "Difference from the Baseline", "run.colour", "difference");
  return g_object_new (GTK_TYPE_MENU_BUTTON, "label", "Colour", "menu-model", menu, "tooltip-text",
                       "Colour the Canvas", "focus-on-click", FALSE, "direction", GTK_ARROW_UP,
                       NULL);
}

static GtkWidget *
tables_new (FbTimingsPage *self)
{
  GtkWidget *box = fb_column_new (0), *bar = fb_box_add (box, fb_row_new (6));

  self->tables = GTK_STACK (fb_box_add (box, g_object_new (GTK_TYPE_STACK, "vexpand", TRUE, NULL)));
  fb_box_add (bar, g_object_new (GTK_TYPE_STACK_SWITCHER, "stack", self->tables, "hexpand", TRUE,
                                 "halign", GTK_ALIGN_START, NULL));
  self->filter = fb_box_add (bar, g_object_new (GTK_TYPE_SEARCH_ENTRY, "placeholder-text", "Filter",
                                                "max-width-chars", 10, "visible", FALSE, NULL));
  fb_widget_set_label (self->filter, "Filter the timings");
  fb_box_add (bar, colour_button_new ());
  gtk_widget_set_tooltip_text (
    fb_box_add (bar, fb_button_new ("Keep as Baseline", "run.keep-baseline", NULL)),
    "Compare later runs with this one");
  gtk_widget_add_css_class (bar, "result-bar");
  gtk_widget_add_css_class (bar, "result-tabs");

  self->table = fb_group_table_new (self->runner);
  self->blocks = fb_cost_tree_new (self->runner, FB_COSTS_BY_BLOCK, GTK_EDITABLE (self->filter));
  gtk_stack_page_set_visible (
    gtk_stack_add_titled (self->tables, self->blocks, "by-block", "By Block"), FALSE);
  gtk_stack_add_titled (self->tables, self->table, "by-group", "By Group");
  gtk_stack_add_titled (
    self->tables, fb_cost_tree_new (self->runner, FB_COSTS_BY_OP, GTK_EDITABLE (self->filter)),
    "by-op", "By Op");
  gtk_stack_set_visible_child (self->tables, self->table);
  g_signal_connect_object (self->tables, "notify::visible-child", G_CALLBACK (on_table_chosen),
                           self, G_CONNECT_SWAPPED);
  gtk_widget_set_size_request (box, 440, -1);
  return box;
}

GtkWidget *
fb_timings_page_new (FbRunner *runner)
{
  FbTimingsPage *self = g_object_new (FB_TYPE_TIMINGS_PAGE, NULL);
  GtkWidget *side = fb_column_new (0), *bar = fb_box_add (side, fb_row_new (0));

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  self->roofline = fb_roofline_new (runner);
  self->tabs = GTK_STACK (fb_box_add (side, g_object_new (GTK_TYPE_STACK, "vexpand", TRUE, NULL)));
  self->overview = add_tab (self, "overview", "Overview");
  self->details = add_tab (self, "group", "Group");
  self->memory = add_tab (self, "memory", "Memory");
  g_signal_connect_object (self->memory, "map", G_CALLBACK (show_memory), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  gtk_stack_add_titled (self->tabs, self->roofline, "roofline", "Roofline");
  gtk_widget_add_css_class (bar, "result-bar");
  gtk_widget_add_css_class (bar, "result-tabs");
  fb_box_add (bar, g_object_new (GTK_TYPE_STACK_SWITCHER, "stack", self->tabs, NULL));
  gtk_widget_set_size_request (side, 260, -1);

  self->content = g_object_new (GTK_TYPE_PANED, "start-child", tables_new (self), "end-child", side,
                                "shrink-start-child", FALSE, "shrink-end-child", FALSE, NULL);
  gtk_widget_add_css_class (self->content, "dimmable");
  gtk_stack_add_child (self->stack, self->content);
  g_signal_connect_object (runner, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "analysed", G_CALLBACK (show_overview), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "group-selected", G_CALLBACK (on_group_selected), self,
                           G_CONNECT_SWAPPED);
  return GTK_WIDGET (self);
}
