#include "run/gradients.h"
#include "run/groups.h"
#include "viewer/pages.h"
#include "viewer/panels.h"
#include "viewer/parts.h"
#include "viewer/tensor-page-private.h"

/* The least width that leaves one heat map, or two, enough room beside both columns. */
#define WIDE_FOR_ONE 900
#define WIDE_FOR_TWO 1040

G_DEFINE_FINAL_TYPE (FbTensorPage, fb_tensor_page, ADW_TYPE_BIN)

void
fb_tensor_page_show_maps (FbTensorPage *self)
{
  FbStudy *study = self->study;
  const FbPlane *plane = fb_plane_bar_get_plane (self->bar);
  const FbSpecimen *other = study->measure == FB_SIDE_BY_SIDE ? &study->expected : &study->error;
  FbStats stats = study->found.summary.stats, other_stats = other->summary.stats;
  gboolean paired = other->ready && !study->expected.problem;

  if (!study->found.ready)
    return;
  /* Side by side, equal colours must mean equal values, and the trusted side sets them. */
  if (paired && other == &study->expected) {
    stats.min = other_stats.min;
    stats.max = other_stats.max;
  }
  self->shown[0] = TRUE;
  self->shown[1] = paired;
  fb_heat_map_show (self->map, study->found.handle, plane, &stats, self->logarithmic);

  FbPlane twin = paired ? fb_plane_translate (plane, &other->summary.type) : *plane;
  if (paired || !study->expected.handle || study->expected.problem)
    fb_heat_map_show (self->other_map, paired ? other->handle : NULL, &twin, &other_stats,
                      self->logarithmic);
}

void
fb_tensor_page_jump (FbTensorPage *self, gint64 position)
{
  gint64 cell[2];

  if (!self->study->found.ready || position < 0)
    return;
  fb_plane_bar_locate (self->bar, position, cell);
  fb_tensor_page_show_maps (self);
  fb_heat_map_focus (self->map, cell);
}

/* Says why there is no tensor to show, or returns FALSE. */
static gboolean
explain_absence (FbTensorPage *self)
{
  const FbSpecimen *found = &self->study->found;
  const FbNode *node = fb_runner_get_probed_node (self->runner);
  FbClient *client = fb_runner_get_client (self->runner);
  g_autofree char *failure = fb_report_first_error (fb_runner_get_report (self->runner));
  const char *title = "No Values", *text = NULL;

  if (fb_runner_only_plans (self->runner)) {
    text = "A device profile gives only a plan, on the Timings page. For values, choose a device.";
  } else if (!node) {
    title = "Nothing to Show Yet";
    text = "Add some nodes, then click a wire or a port to see its values.";
  } else if (node->state != FB_NODE_VALID) {
    text = "This wire waits for an error in the graph to be mended. The Problems page lists it.";
  } else if (fb_client_get_state (client) == FB_CLIENT_FAILED) {
    text = fb_client_get_status (client);
  } else if (found->problem && !fb_runner_is_stale (self->runner)) {
    title = fb_runner_get_probed_loss (self->runner) ? "No Gradient" : title;
    text = failure ? failure : found->problem;
  } else if (!self->shown[0] || found->problem) {
    gboolean busy = fb_runner_is_running (self->runner) || (found->handle && !found->problem);

    title = busy ? "Running…" : "Not Run Yet";
    text = busy ? NULL : "Press Run, or turn Live on.";
  } else {
    return FALSE;
  }
  fb_placeholder_set (self->placeholder, title, text);
  return TRUE;
}

static void
show_loss (FbTensorPage *self)
{
  const char *loss = fb_runner_get_probed_loss (self->runner);
  g_autofree char *text = loss ? g_strconcat ("of ", loss, NULL) : NULL;

  gtk_widget_set_visible (self->gradient, fb_runner_probe_has_gradient (self->runner));
  gtk_widget_set_visible (self->loss_chooser, loss != NULL);
  gtk_widget_set_visible (self->way_back, loss && self->study->found.problem);
  if (loss)
    gtk_label_set_text (GTK_LABEL (self->loss), text);
}

void
fb_tensor_page_update_state (FbTensorPage *self)
{
  FbStudy *study = self->study;
  gboolean stale = !study->found.ready || fb_runner_is_stale (self->runner);
  gboolean comparing = study->expected.handle && !study->expected.problem;
  const char *name = study->name && !fb_runner_get_probed_loss (self->runner)
                       ? study->name
                       : fb_runner_get_probe (self->runner);

  gtk_stack_set_visible_child_name (self->stack, explain_absence (self) ? "absent" : "present");
  fb_widget_set_class (gtk_stack_get_child_by_name (self->stack, "present"), "stale", stale);
  gtk_label_set_text (GTK_LABEL (self->title), name ? name : "");
  gtk_spinner_set_spinning (GTK_SPINNER (self->spinner),
                            (study->found.handle && !study->found.ready && !study->found.problem)
                              || self->tracing || (comparing && !study->compared));
  gtk_widget_set_visible (GTK_WIDGET (self->other_map), comparing);
  fb_widget_set_class (GTK_WIDGET (self->other_map), "stale", !self->shown[1]);
  gtk_drop_down_set_selected (self->measure, study->measure);
  show_loss (self);
  fb_tensor_page_update_actions (self, stale);
}

static void
show_panels (FbTensorPage *self)
{
  /* GTK does not measure a box again for children that came while it was hidden. */
  gtk_widget_show (self->panels);
  fb_box_empty (self->panels);
  fb_comparison_panel (self->panels, self->study);
  fb_insight_panels (self->panels, self->runner);
  gtk_widget_set_visible (self->panels, gtk_widget_get_first_child (self->panels) != NULL);
}

static gboolean
may_vary (FbTensorPage *self)
{
  const FbNode *node = fb_runner_get_probed_node (self->runner);

  if (!node || strchr (self->study->name, '/') || fb_runner_get_probed_loss (self->runner))
    return FALSE;
  FB_JSON_EACH (id, fb_json_get_array (fb_runner_get_report (self->runner), "nondeterministic"))
    if (g_str_equal (fb_json_as_string (id, ""), node->id))
      return TRUE;
  return FALSE;
}

void
fb_tensor_page_show_study (FbTensorPage *self)
{
  const FbSpecimen *found = &self->study->found;

  if (found->ready) {
    g_autofree char *type = fb_type_format (&found->summary.type);
    gboolean is_wire =
      !fb_runner_get_inspected (self->runner, NULL) && !fb_runner_get_probed_loss (self->runner);

    gtk_label_set_text (GTK_LABEL (self->type), type);
    gtk_widget_set_tooltip_text (self->type, type);
    fb_box_empty (self->health);
    fb_health_panel (self->health, &found->summary, is_wire);
    if (may_vary (self))
      fb_box_add (self->health, fb_prose_new ("May differ from run to run", "caption dim-label"));
    fb_histogram_view_show (self->histogram, &found->summary);
    fb_plane_bar_set_tensor (self->bar, &found->summary.type, &found->summary.stats);
    show_panels (self);
    fb_tensor_page_show_maps (self);
    fb_tensor_page_jump (self, self->goal);
    self->goal = -1;
  } else if (!found->handle || found->problem) {
    self->shown[0] = self->shown[1] = FALSE;
    fb_heat_map_show (self->map, NULL, NULL, NULL, FALSE);
    fb_heat_map_show (self->other_map, NULL, NULL, NULL, FALSE);
  }
  fb_tensor_page_update_state (self);
}

static void
on_runner_changed (FbTensorPage *self)
{
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;
  fb_study_refresh (self->study);
  if (self->study->found.ready && !fb_runner_is_running (self->runner))
    show_panels (self);
  fb_tensor_page_update_state (self);
}

static void
on_probe_changed (FbTensorPage *self)
{
  fb_cancellable_clear (&self->tracing);
  self->goal = -1;
  fb_heat_map_fit (self->map);
  on_runner_changed (self);
}

static void
on_closed (FbTensorPage *self)
{
  fb_cancellable_clear (&self->tracing);
}

/* On a narrow page the right column goes below the statistics, but for a comparison, which would
 * be out of sight there. */
static gboolean
arrange (GtkWidget *widget, GdkFrameClock *clock, gpointer data)
{
  FbTensorPage *self = FB_TENSOR_PAGE (widget);
  gboolean comparing = gtk_widget_get_visible (GTK_WIDGET (self->other_map));
  gboolean wide = gtk_widget_get_width (widget) >= (comparing ? WIDE_FOR_TWO : WIDE_FOR_ONE);
  GtkWidget *column = wide ? self->side_column : gtk_widget_get_parent (self->health);
  GtkWidget *movers[] = { self->panels, GTK_WIDGET (self->histogram) };

  for (guint i = 0; i < G_N_ELEMENTS (movers) && gtk_widget_get_parent (movers[i]) != column; i++) {
    g_autoptr (GtkWidget) mover = g_object_ref (movers[i]);

    gtk_box_remove (GTK_BOX (gtk_widget_get_parent (mover)), mover);
    fb_box_add (column, mover);
  }
  if (!wide)
    gtk_box_reorder_child_after (GTK_BOX (column), self->panels,
                                 comparing ? self->type : self->health);
  fb_widget_set_class (self->panels, "leading", comparing && !wide);
  gtk_widget_set_visible (self->side, wide);
  return G_SOURCE_REMOVE;
}

static void
on_resized (FbTensorPage *self)
{
  gtk_widget_add_tick_callback (GTK_WIDGET (self), arrange, NULL, NULL);
}

static void
on_measure (FbTensorPage *self)
{
  if (gtk_drop_down_get_selected (self->measure) != self->study->measure)
    fb_study_set_measure (self->study, gtk_drop_down_get_selected (self->measure));
}

static void
fb_tensor_page_dispose (GObject *object)
{
  FbTensorPage *self = FB_TENSOR_PAGE (object);

  fb_cancellable_clear (&self->tracing);
  g_clear_object (&self->study);
  g_clear_object (&self->actions);
  G_OBJECT_CLASS (fb_tensor_page_parent_class)->dispose (object);
}

static void
fb_tensor_page_class_init (FbTensorPageClass *klass)
{
  GtkWidgetClass *widget = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = fb_tensor_page_dispose;
  g_type_ensure (FB_TYPE_HEAT_MAP);
  g_type_ensure (FB_TYPE_HISTOGRAM_VIEW);
  g_type_ensure (FB_TYPE_PLANE_BAR);
  gtk_widget_class_set_template_from_resource (widget, FB_RESOURCE ("viewer/tensor-page.ui"));
  gtk_widget_class_bind_template_child (widget, FbTensorPage, stack);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, chooser);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, title);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, type);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, spinner);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, health);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, panels);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, measure);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, outputs);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, losses);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, gradient);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, loss_chooser);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, loss);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, bar);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, map);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, other_map);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, histogram);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, middle);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, side);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, side_column);
  gtk_widget_class_bind_template_callback (widget, on_resized);
  gtk_widget_class_bind_template_callback_full (widget, "show_maps",
                                                G_CALLBACK (fb_tensor_page_show_maps));
  gtk_widget_class_bind_template_callback (widget, on_measure);
  gtk_widget_class_bind_template_callback (widget, on_runner_changed);
}

static void
fb_tensor_page_init (FbTensorPage *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  self->goal = -1;
  self->placeholder = fb_placeholder_new ();
  self->way_back = fb_button_new ("Show the Values", "run.gradient", NULL);
  gtk_widget_set_halign (self->way_back, GTK_ALIGN_CENTER);

  GtkWidget *absent = fb_column_new (0);
  gtk_widget_set_valign (absent, GTK_ALIGN_CENTER);
  fb_box_add (absent, self->placeholder);
  fb_box_add (absent, self->way_back);
  gtk_stack_add_named (self->stack, absent, "absent");
  fb_box_add (self->middle, fb_plane_bar_get_sliders (self->bar));
  fb_heat_map_link (self->map, self->other_map);
  fb_tensor_page_init_actions (self);
}

GtkWidget *
fb_tensor_page_new (FbRunner *runner)
{
  FbTensorPage *self = g_object_new (FB_TYPE_TENSOR_PAGE, NULL);

  self->runner = runner;
  self->study = fb_study_new (runner);
  g_signal_connect_object (self->study, "changed", G_CALLBACK (fb_tensor_page_show_study), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "changed", G_CALLBACK (on_runner_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "probe-changed", G_CALLBACK (on_probe_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "closed", G_CALLBACK (on_closed), self, G_CONNECT_SWAPPED);
  fb_tensor_page_update_state (self);
  return GTK_WIDGET (self);
}
