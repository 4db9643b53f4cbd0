#include "run/dialogs.h"
#include "run/groups.h"
#include "viewer/compare-file.h"
#include "viewer/heat-map.h"
#include "viewer/histogram.h"
#include "viewer/pages.h"
#include "viewer/panels.h"
#include "viewer/parts.h"
#include "viewer/plane-bar.h"

#define MAX_MENU_OUTPUTS 30
/* The least width that leaves one heat map, or two, enough room beside both columns. */
#define WIDE_FOR_ONE 900
#define WIDE_FOR_TWO 1040

#define FB_TYPE_TENSOR_PAGE (fb_tensor_page_get_type ())
G_DECLARE_FINAL_TYPE (FbTensorPage, fb_tensor_page, FB, TENSOR_PAGE, AdwBin)

struct _FbTensorPage {
  AdwBin parent_instance;

  FbRunner *runner;
  FbStudy *study;
  GSimpleActionGroup *actions;
  gboolean logarithmic;
  gboolean shown[2]; /* whether each map has a tensor */
  gint64 goal;       /* a position to go to once the probe has answered, or -1 */
  GCancellable *tracing;

  GtkStack *stack;
  GtkWidget *placeholder, *chooser, *title, *type, *spinner, *health, *panels;
  GtkWidget *middle, *side, *side_column;
  GtkDropDown *measure;
  GMenu *outputs;
  FbPlaneBar *bar;
  FbHeatMap *map, *other_map;
  FbHistogramView *histogram;
};

G_DEFINE_FINAL_TYPE (FbTensorPage, fb_tensor_page, ADW_TYPE_BIN)

static const char *const against_names[] = { "nothing", "reference", "rounded", "file", "pinned" };

static GSimpleAction *
get_action (FbTensorPage *self, const char *name)
{
  return G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), name));
}

static void
show_maps (FbTensorPage *self)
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

static void
jump (FbTensorPage *self, gint64 position)
{
  gint64 cell[2];

  if (!self->study->found.ready || position < 0)
    return;
  fb_plane_bar_locate (self->bar, position, cell);
  show_maps (self);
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
update_state (FbTensorPage *self)
{
  FbStudy *study = self->study;
  gboolean stale = !study->found.ready || fb_runner_is_stale (self->runner);
  gboolean comparing = study->expected.handle && !study->expected.problem;
  const char *name = study->name ? study->name : fb_runner_get_probe (self->runner);

  gtk_stack_set_visible_child_name (self->stack, explain_absence (self) ? "absent" : "present");
  fb_widget_set_class (gtk_stack_get_child_by_name (self->stack, "present"), "stale", stale);
  gtk_label_set_text (GTK_LABEL (self->title), name ? name : "");
  gtk_spinner_set_spinning (GTK_SPINNER (self->spinner),
                            (study->found.handle && !study->found.ready && !study->found.problem)
                              || self->tracing || (comparing && !study->compared));
  gtk_widget_set_visible (GTK_WIDGET (self->other_map), comparing);
  fb_widget_set_class (GTK_WIDGET (self->other_map), "stale", !self->shown[1]);
  gtk_drop_down_set_selected (self->measure, study->measure);
  g_simple_action_set_state (get_action (self, "against"),
                             g_variant_new_string (against_names[study->against]));
  g_simple_action_set_enabled (get_action (self, "set-scale"), !stale);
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

static void
on_study_changed (FbTensorPage *self)
{
  const FbSpecimen *found = &self->study->found;

  if (found->ready) {
    g_autofree char *type = fb_type_format (&found->summary.type);

    gtk_label_set_text (GTK_LABEL (self->type), type);
    gtk_widget_set_tooltip_text (self->type, type);
    fb_box_empty (self->health);
    fb_health_panel (self->health, &found->summary, !fb_runner_get_inspected (self->runner, NULL));
    fb_histogram_view_show (self->histogram, &found->summary);
    fb_plane_bar_set_tensor (self->bar, &found->summary.type, &found->summary.stats);
    show_panels (self);
    show_maps (self);
    jump (self, self->goal);
    self->goal = -1;
  } else if (!found->handle || found->problem) {
    self->shown[0] = self->shown[1] = FALSE;
    fb_heat_map_show (self->map, NULL, NULL, NULL, FALSE);
    fb_heat_map_show (self->other_map, NULL, NULL, NULL, FALSE);
  }
  update_state (self);
}

static void
on_runner_changed (FbTensorPage *self)
{
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;
  fb_study_refresh (self->study);
  if (self->study->found.ready && !fb_runner_is_running (self->runner))
    show_panels (self);
  update_state (self);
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
list_outputs (GtkMenuButton *button, gpointer data)
{
  FbTensorPage *self = data;
  g_autoptr (GPtrArray) outputs =
    fb_graph_list_outputs (fb_document_get_graph (fb_runner_get_document (self->runner)));

  g_menu_remove_all (self->outputs);
  for (guint i = 0; i < MIN (outputs->len, MAX_MENU_OUTPUTS); i++) {
    const FbNode *node = outputs->pdata[i];

    fb_menu_add (self->outputs, node->id, "tensor.probe", node->id);
  }
}

static void
on_traced (GObject *source, GAsyncResult *result, gpointer data)
{
  FbTensorPage *self = data;
  g_autoptr (GError) error = NULL;
  gint64 position = -1;
  g_autofree char *wire = fb_handle_trace_nan_finish (result, &position, &error);

  if (fb_was_cancelled (error))
    return;

  FbDocument *document = fb_runner_get_document (self->runner);
  g_auto (GStrv) parts = wire ? g_strsplit (wire, ":", 2) : NULL;

  g_clear_object (&self->tracing);
  if (parts && parts[0]) {
    fb_document_reveal (document, parts[0]);
    fb_runner_probe (self->runner, parts[0], parts[1]);
    fb_document_notice (document, "The values first stop being finite in “%s”", parts[0]);
    self->goal = position;
    on_study_changed (self);
  } else {
    fb_document_notice (document, "%s", error ? error->message : "The source was not found");
    update_state (self);
  }
}

static void
on_action (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbTensorPage *self = data;
  FbStudy *study = self->study;
  const char *name = g_action_get_name (G_ACTION (action));

  if (g_str_equal (name, "probe")) {
    fb_runner_probe (self->runner, g_variant_get_string (parameter, NULL), NULL);
  } else if (g_str_equal (name, "jump")) {
    /* A run's later results may be on their way when the button is pressed. */
    self->goal = study->found.ready ? -1 : g_variant_get_int64 (parameter);
    jump (self, g_variant_get_int64 (parameter));
  } else if (!study->found.ready) {
    return;
  } else if (g_str_equal (name, "fit")) {
    fb_heat_map_fit (self->map);
  } else if (g_str_equal (name, "pin")) {
    fb_study_pin (study);
  } else if (g_str_equal (name, "save")) {
    fb_save_tensor (self->runner, study->found.handle, study->name);
  } else {
    fb_handle_trace_nan (study->found.handle, fb_cancellable_renew (&self->tracing), on_traced,
                         self);
    update_state (self);
  }
}

static void
on_set_scale (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbTensorPage *self = data;
  g_autofree char *id = g_variant_dup_string (parameter, NULL);
  JsonObject *entries = fb_json_get_object (fb_runner_get_report (self->runner), "fp8");

  fb_set_scale_from_amax (fb_runner_get_document (self->runner), id,
                          fb_json_get_object (entries, id));
}

static void
on_against (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbStudy *study = FB_TENSOR_PAGE (data)->study;
  FbAgainst against = FB_AGAINST_PINNED;

  while (against > 0
         && !g_str_equal (against_names[against], g_variant_get_string (parameter, NULL)))
    against--;
  if (against == FB_AGAINST_FILE)
    fb_study_ask_for_file (study);
  else if (against == FB_AGAINST_PINNED && !study->pinned)
    fb_study_pin (study);
  else
    fb_study_compare (study, against);
}

static void
on_logarithmic (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbTensorPage *self = data;

  g_simple_action_set_state (action, state);
  self->logarithmic = g_variant_get_boolean (state);
  show_maps (self);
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
  gtk_widget_class_bind_template_child (widget, FbTensorPage, bar);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, map);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, other_map);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, histogram);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, middle);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, side);
  gtk_widget_class_bind_template_child (widget, FbTensorPage, side_column);
  gtk_widget_class_bind_template_callback (widget, on_resized);
  gtk_widget_class_bind_template_callback (widget, show_maps);
  gtk_widget_class_bind_template_callback (widget, on_measure);
  gtk_widget_class_bind_template_callback (widget, on_runner_changed);
}

static void
fb_tensor_page_init (FbTensorPage *self)
{
  static const GActionEntry entries[] = {
    { "probe", on_action, "s" },
    { "jump", on_action, "x" },
    { "fit", on_action },
    { "pin", on_action },
    { "save", on_action },
    { "trace", on_action },
    { "set-scale", on_set_scale, "s" },
    { "against", on_against, "s", "'nothing'" },
    { "logarithmic", NULL, NULL, "false", on_logarithmic },
  };

  gtk_widget_init_template (GTK_WIDGET (self));
  self->goal = -1;
  self->placeholder = fb_placeholder_new ();
  gtk_stack_add_named (self->stack, self->placeholder, "absent");
  fb_box_add (self->middle, fb_plane_bar_get_sliders (self->bar));
  fb_heat_map_link (self->map, self->other_map);
  gtk_menu_button_set_create_popup_func (GTK_MENU_BUTTON (self->chooser), list_outputs, self, NULL);
  self->actions = g_simple_action_group_new ();
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  gtk_widget_insert_action_group (GTK_WIDGET (self), "tensor", G_ACTION_GROUP (self->actions));
}

GtkWidget *
fb_tensor_page_new (FbRunner *runner)
{
  FbTensorPage *self = g_object_new (FB_TYPE_TENSOR_PAGE, NULL);

  self->runner = runner;
  self->study = fb_study_new (runner);
  g_signal_connect_object (self->study, "changed", G_CALLBACK (on_study_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "changed", G_CALLBACK (on_runner_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "probe-changed", G_CALLBACK (on_probe_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (runner, "closed", G_CALLBACK (on_closed), self, G_CONNECT_SWAPPED);
  update_state (self);
  return GTK_WIDGET (self);
}
