#include "quantize/dialog.h"

#include "quantize/choice-plot.h"
#include "quantize/measurement.h"
#include "quantize/outcome.h"
#include "quantize/rewrite.h"
#include "run/analysis.h"
#include "run/control.h"
#include "viewer/parts.h"

/* Typing a budget, or stepping through the recipes, starts no worker for each key. */
#define PAUSE_MS 350

#define FB_TYPE_QUANTIZE_DIALOG (fb_quantize_dialog_get_type ())
G_DECLARE_FINAL_TYPE (FbQuantizeDialog, fb_quantize_dialog, FB, QUANTIZE_DIALOG, AdwWindow)

struct _FbQuantizeDialog {
  AdwWindow parent_instance;

  FbRunner *runner;
  FbModel *model; /* NULL until it has been read */
  const FbQuantRecipe *recipe;
  /* These are of the model's products. */
  GPtrArray *selected;
  GPtrArray *measured; /* what the measurement in flight, or the last, is about */
  GPtrArray *picked;   /* what Apply quantises; NULL while that is not known */
  double budget;       /* of that measurement, or NaN */
  GCancellable *cancellable;
  guint pause;
  gboolean is_busy, has_axis;

  AdwWindowTitle *title;
  GtkListBox *recipes;
  GtkToggleButton *selection, *by_bytes;
  GtkSwitch *has_budget;
  GtkWidget *budget_entry, *apply, *totals, *blocks, *status, *progress, *stop;
  FbChoicePlot *plot;
};

G_DEFINE_FINAL_TYPE (FbQuantizeDialog, fb_quantize_dialog, ADW_TYPE_WINDOW)

static double
count_bytes (GPtrArray *products)
{
  double sum = 0;

  FB_EACH (FbProduct, product, products)
    sum += (double)fb_product_count_bytes (product, NULL);
  return sum;
}

static void
set_status (FbQuantizeDialog *self, const char *text, gboolean is_bad)
{
  gtk_label_set_text (GTK_LABEL (self->status), text);
  fb_widget_set_class (self->status, "error", is_bad);
  fb_widget_set_class (self->status, "dim-label", !is_bad);
}

static void
set_busy (FbQuantizeDialog *self, gboolean is_busy)
{
  self->is_busy = is_busy;
  gtk_widget_set_visible (self->progress, is_busy);
  gtk_button_set_label (GTK_BUTTON (self->stop), is_busy ? "Stop" : "Measure Again");
  gtk_widget_set_sensitive (self->stop, self->measured != NULL);
}

/* Takes @picked. */
static void
set_picked (FbQuantizeDialog *self, GPtrArray *picked)
{
  g_autofree char *subtitle = picked
                                ? g_strdup_printf ("%s for %u of %u products", self->recipe->name,
                                                   picked->len, self->model->products->len)
                                : NULL;

  g_clear_pointer (&self->picked, g_ptr_array_unref);
  self->picked = picked;
  adw_window_title_set_subtitle (self->title, subtitle ? subtitle : self->recipe->name);
  gtk_widget_set_sensitive (self->apply, picked && picked->len > 0);
  fb_choice_plot_mark (self->plot, self->recipe, picked);
}

static void
show_outcome (FbQuantizeDialog *self, JsonObject *report)
{
  fb_outcome_show_totals (self->totals, report,
                          self->model ? count_bytes (self->model->products) : 0);
  fb_outcome_show_blocks (self->blocks, report);
}

static gboolean
is_emulated (JsonObject *report)
{
  return g_str_equal (fb_json_get_string (report, "goal", ""), "weight_bytes");
}

static void
plot_choices (FbQuantizeDialog *self, JsonObject *report)
{
  if (!self->has_axis && fb_json_get (report, "goal")) {
    self->has_axis = TRUE;
    gtk_toggle_button_set_active (self->by_bytes, is_emulated (report));
  }
  fb_choice_plot_add (self->plot, report, self->measured,
                      count_bytes (self->model->products) - count_bytes (self->measured));
}

static void
on_progress (const char *text, double fraction, JsonObject *report, gpointer data)
{
  FbQuantizeDialog *self = data;
  g_autofree char *status = g_strconcat (text, "…", NULL);

  set_status (self, status, FALSE);
  gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->progress), fraction);
  plot_choices (self, report);
  json_object_unref (report);
}

static void
on_measured (JsonObject *report, const GError *error, gpointer data)
{
  FbQuantizeDialog *self = data;

  set_busy (self, FALSE);
  if (!report) {
    set_status (self, error->message, TRUE);
    return;
  }

  g_autofree char *device = g_strdup_printf (
    "Measured on %s.", fb_json_get_string (fb_json_get_object (report, "device"), "name", ""));
  plot_choices (self, report);
  set_picked (self, fb_choice_list_products (fb_search_get_chosen (report), self->measured));
  show_outcome (self, report);
  set_status (self,
              self->picked->len == 0 ? "No choice that keeps the budget gains anything."
              : is_emulated (report)
                ? "The CPU only emulates narrow dtypes: its errors hold, but only a GPU gains time."
                : device,
              FALSE);
}

static void
start (gpointer data)
{
  FbQuantizeDialog *self = data;

  self->pause = 0;
  fb_model_measure (self->model, self->runner,
                    (FbSearch){ .recipe = self->recipe,
                                .products = self->measured,
                                .budget = self->budget,
                                .with_node_errors = TRUE,
                                .cancellable = self->cancellable,
                                .progress = on_progress,
                                .data = self },
                    on_measured);
}

static void
halt (FbQuantizeDialog *self)
{
  g_clear_handle_id (&self->pause, g_source_remove);
  fb_cancellable_renew (&self->cancellable);
  set_busy (self, FALSE);
}

/* With NULL it only ends the last measurement. */
static void
measure (FbQuantizeDialog *self, GPtrArray *products, double budget)
{
  g_clear_pointer (&self->measured, g_ptr_array_unref);
  self->measured = products ? g_ptr_array_ref (products) : NULL;
  self->budget = budget;
  halt (self);
  show_outcome (self, NULL);
  set_picked (self, products && isnan (budget) ? g_ptr_array_ref (products) : NULL);
  if (!products)
    return;
  set_busy (self, TRUE);
  set_status (self, "Starting…", FALSE);
  gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->progress), 0);
  self->pause = g_timeout_add_once (PAUSE_MS, start, self);
}

/* In per cent, with or without the sign, and with either decimal mark. */
static gboolean
read_budget (FbQuantizeDialog *self, double *budget)
{
  const char *typed = gtk_editable_get_text (GTK_EDITABLE (self->budget_entry));
  g_autofree char *text = g_strconcat (typed, strchr (typed, '%') ? "" : "%", NULL);

  *budget = NAN;
  return !gtk_switch_get_active (self->has_budget)
         || fb_budget_parse (g_strdelimit (text, ",", '.'), budget, NULL);
}

static void
follow_settings (FbQuantizeDialog *self, gboolean keeps_points)
{
  double budget;
  gboolean is_valid = read_budget (self, &budget);

  fb_widget_set_class (self->budget_entry, "error", !is_valid);
  if (!self->model)
    return;
  if (!keeps_points || !isnan (budget))
    fb_choice_plot_reset (self->plot, is_valid ? budget : NAN);
  if (is_valid && self->model->products->len > 0) {
    measure (
      self, gtk_toggle_button_get_active (self->selection) ? self->selected : self->model->products,
      budget);
    return;
  }
  measure (self, NULL, NAN);
  set_status (self,
              is_valid ? fb_products_none_text : "Give the budget in per cent, such as 2 or 0.5.",
              TRUE);
}

static void
on_setting_changed (FbQuantizeDialog *self)
{
  follow_settings (self, FALSE);
}

/* The points of the other recipes stay, to compare with. */
static void
on_recipe_selected (FbQuantizeDialog *self, GtkListBoxRow *row)
{
  if (!row || gtk_widget_in_destruction (GTK_WIDGET (self)))
    return;
  self->recipe = &fb_quant_recipes[gtk_list_box_row_get_index (row)];
  follow_settings (self, TRUE);
}

static void
select_recipe (FbQuantizeDialog *self, const FbQuantRecipe *recipe)
{
  GtkListBoxRow *row =
    gtk_list_box_get_row_at_index (self->recipes, (int)(recipe - fb_quant_recipes));

  gtk_list_box_select_row (self->recipes, row);
  gtk_widget_grab_focus (GTK_WIDGET (row));
}

static void
on_point_picked (FbQuantizeDialog *self, const FbChoicePoint *point)
{
  if (point->recipe == self->recipe)
    measure (self, point->products, NAN);
  else
    select_recipe (self, point->recipe);
}

static void
on_axis_toggled (FbQuantizeDialog *self)
{
  self->has_axis = TRUE;
  fb_choice_plot_use_bytes (self->plot, gtk_toggle_button_get_active (self->by_bytes));
}

static void
on_stop (FbQuantizeDialog *self)
{
  if (!self->is_busy) {
    follow_settings (self, TRUE);
    return;
  }
  halt (self);
  set_status (self, self->picked ? "Stopped." : "Stopped. A click on a point chooses it.", FALSE);
}

/* The window then shows the edit against the run before it. */
static void
on_apply (FbQuantizeDialog *self)
{
  g_autoptr (FbQuantizeDialog) kept = g_object_ref (self);
  FbDocument *document = fb_runner_get_document (self->runner);
  GActionGroup *actions = fb_runner_get_actions (self->runner);
  g_autoptr (GError) error = NULL;

  halt (self);
  if (!fb_runner_get_baseline (self->runner)
      && g_action_group_get_action_enabled (actions, "keep-baseline"))
    g_action_group_activate_action (actions, "keep-baseline", NULL);
  g_signal_handlers_disconnect_by_data (document, self);
  if (fb_graph_quantize (fb_document_get_graph (document), self->recipe, self->picked, NULL,
                         &error))
    fb_document_notice (document, "Quantised %u %s with %s", self->picked->len,
                        self->picked->len == 1 ? "product" : "products", self->recipe->name);
  else
    fb_document_notice (document, "%s", error->message);
  gtk_window_destroy (GTK_WINDOW (kept));
}

static void
on_model_read (FbModel *model, gpointer data)
{
  FbQuantizeDialog *self = data;
  g_auto (GStrv) paths = fb_document_dup_selection (fb_runner_get_document (self->runner));

  FB_EACH (FbProduct, product, model->products)
    for (char **path = paths; *path; path++)
      if (fb_product_is_within (product, *path)) {
        g_ptr_array_add (self->selected, product);
        break;
      }
  gtk_widget_set_sensitive (GTK_WIDGET (self->selection), self->selected->len > 0);
  if (self->selected->len > 0)
    gtk_toggle_button_set_active (self->selection, TRUE);
  self->model = model;
  follow_settings (self, FALSE);
}

/* As when the file is changed on disk. */
static void
on_document_changed (FbQuantizeDialog *self, FbDocumentChange what)
{
  if (what & FB_DOCUMENT_RESULTS)
    gtk_window_destroy (GTK_WINDOW (self));
}

/* Whichever way it closes. Others may hold references for longer. */
static void
fb_quantize_dialog_unrealize (GtkWidget *widget)
{
  FbQuantizeDialog *self = FB_QUANTIZE_DIALOG (widget);

  g_clear_handle_id (&self->pause, g_source_remove);
  fb_cancellable_clear (&self->cancellable);
  g_signal_handlers_disconnect_by_data (self->recipes, self);
  GTK_WIDGET_CLASS (fb_quantize_dialog_parent_class)->unrealize (widget);
}

static void
fb_quantize_dialog_finalize (GObject *object)
{
  FbQuantizeDialog *self = FB_QUANTIZE_DIALOG (object);

  g_ptr_array_unref (self->selected);
  g_clear_pointer (&self->measured, g_ptr_array_unref);
  g_clear_pointer (&self->picked, g_ptr_array_unref);
  g_clear_pointer (&self->model, fb_model_unref);
  G_OBJECT_CLASS (fb_quantize_dialog_parent_class)->finalize (object);
}

static void
fb_quantize_dialog_class_init (FbQuantizeDialogClass *klass)
{
  GtkWidgetClass *widget = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = fb_quantize_dialog_finalize;
  widget->unrealize = fb_quantize_dialog_unrealize;
  g_type_ensure (FB_TYPE_CHOICE_PLOT);
  gtk_widget_class_set_template_from_resource (widget, FB_RESOURCE ("quantize/dialog.ui"));
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, title);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, recipes);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, selection);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, by_bytes);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, has_budget);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, budget_entry);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, apply);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, totals);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, blocks);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, status);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, progress);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, stop);
  gtk_widget_class_bind_template_child (widget, FbQuantizeDialog, plot);
  gtk_widget_class_bind_template_callback (widget, on_setting_changed);
  gtk_widget_class_bind_template_callback (widget, on_recipe_selected);
  gtk_widget_class_bind_template_callback (widget, on_point_picked);
  gtk_widget_class_bind_template_callback (widget, on_axis_toggled);
  gtk_widget_class_bind_template_callback (widget, on_stop);
  gtk_widget_class_bind_template_callback (widget, on_apply);
  gtk_widget_class_add_binding_action (widget, GDK_KEY_Escape, 0, "window.close", NULL);
}

static void
fb_quantize_dialog_init (FbQuantizeDialog *self)
{
  self->selected = g_ptr_array_new ();
  self->cancellable = g_cancellable_new ();
  gtk_widget_init_template (GTK_WIDGET (self));
  for (const FbQuantRecipe *recipe = fb_quant_recipes; recipe->name; recipe++) {
    GtkWidget *row = fb_column_new (0);

    fb_box_add (row, fb_label_new (recipe->name, "heading"));
    fb_box_add (row, fb_label_new (recipe->summary, "caption dim-label"));
    gtk_list_box_append (self->recipes, row);
  }
  show_outcome (self, NULL);
}

void
fb_quantize_dialog_show (FbRunner *runner, GtkWindow *parent)
{
  FbQuantizeDialog *self = g_object_new (FB_TYPE_QUANTIZE_DIALOG, "transient-for", parent, NULL);
  FbDocument *document = fb_runner_get_document (runner);

  self->runner = fb_widget_keep (GTK_WIDGET (self), runner);
  g_signal_connect_object (document, "changed", G_CALLBACK (on_document_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "closed", G_CALLBACK (gtk_window_destroy), self,
                           G_CONNECT_SWAPPED);
  gtk_window_present (GTK_WINDOW (self));
  select_recipe (self, fb_quant_recipes);
  fb_model_read (fb_document_get_graph (document), self->cancellable, on_model_read, self);
}
