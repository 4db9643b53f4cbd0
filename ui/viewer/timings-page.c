#include "run/groups.h"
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

  GtkStack *stack, *tabs;
  GtkWidget *placeholder, *content, *table, *overview, *details, *roofline;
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
  fb_box_empty (self->overview);
  fb_run_overview (self->overview, self->runner);
  show_details (self);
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

GtkWidget *
fb_timings_page_new (FbRunner *runner)
{
  FbTimingsPage *self = g_object_new (FB_TYPE_TIMINGS_PAGE, NULL);
  GtkWidget *side = fb_column_new (0), *bar = fb_box_add (side, fb_row_new (0));

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  self->table = fb_group_table_new (runner);
  self->roofline = fb_roofline_new (runner);
  self->tabs = GTK_STACK (fb_box_add (side, g_object_new (GTK_TYPE_STACK, "vexpand", TRUE, NULL)));
  self->overview = add_tab (self, "overview", "Overview");
  self->details = add_tab (self, "group", "Group");
  gtk_stack_add_titled (self->tabs, self->roofline, "roofline", "Roofline");
  gtk_widget_add_css_class (bar, "result-bar");
  gtk_widget_add_css_class (bar, "result-tabs");
  fb_box_add (bar, g_object_new (GTK_TYPE_STACK_SWITCHER, "stack", self->tabs, NULL));
  gtk_widget_set_size_request (side, 260, -1);
  gtk_widget_set_size_request (self->table, 440, -1);

  self->content = g_object_new (GTK_TYPE_PANED, "start-child", self->table, "end-child", side,
                                "shrink-start-child", FALSE, "shrink-end-child", FALSE, NULL);
  gtk_widget_add_css_class (self->content, "dimmable");
  gtk_stack_add_child (self->stack, self->content);
  g_signal_connect_object (runner, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "group-selected", G_CALLBACK (on_group_selected), self,
                           G_CONNECT_SWAPPED);
  return GTK_WIDGET (self);
}
