#include "workspace.h"

#include "canvas/breadcrumb.h"
#include "canvas/colouring.h"
#include "canvas/minimap.h"
#include "inspector/inspector.h"
#include "palette/palette.h"
#include "pane.h"
#include "problems.h"
#include "run/control.h"
#include "shortcuts.h"
#include "viewer/pages.h"
#include "widgets.h"

struct _FbWorkspace {
  GtkBox parent_instance;
  FbCanvas *canvas;
  FbPicker *picker;
  FbMinimap *minimap;
  FbInspector *inspector;
  GtkWidget *palette, *results, *empty_hint, *breadcrumb;
  GtkStack *pages;
  GtkLabel *zoom;
  GSimpleActionGroup *actions;
  guint idle;
};

G_DEFINE_FINAL_TYPE (FbWorkspace, fb_workspace, GTK_TYPE_BOX)

static gboolean
follow_canvas (gpointer data)
{
  FbWorkspace *self = data;
  FbScene *scene = fb_canvas_get_painter (self->canvas)->scene;
  double percent = 100 * fb_canvas_get_view (self->canvas)->zoom;
  g_autofree char *text = g_strdup_printf ("%.*f%%", percent < 1, percent);

  self->idle = 0;
  if (!g_str_equal (text, gtk_label_get_text (self->zoom)))
    gtk_label_set_text (self->zoom, text);
  gtk_widget_set_visible (self->empty_hint,
                          !scene->figures->len && fb_scene_bounds (scene).width <= 0);
  fb_minimap_update (self->minimap);
  return G_SOURCE_REMOVE;
}

/* Widgets may not change while a frame is drawn. */
static void
on_painted (FbWorkspace *self)
{
  if (!self->idle)
    self->idle = g_idle_add_full (G_PRIORITY_HIGH_IDLE, follow_canvas, self, NULL);
}

static void
show_page (FbWorkspace *self, const char *name)
{
  gtk_widget_set_visible (self->results, TRUE);
  gtk_stack_set_visible_child_name (self->pages, name);
}

static GtkWidget *
find_list (GtkWidget *widget)
{
  GtkWidget *found = GTK_IS_LIST_VIEW (widget) || GTK_IS_LIST_BOX (widget) ? widget : NULL;

  for (GtkWidget *child = gtk_widget_get_first_child (widget); child && !found;
       child = gtk_widget_get_next_sibling (child))
    found = gtk_widget_get_mapped (child) ? find_list (child) : NULL;
  return found;
}

/* A page has its rows only once it has been laid out. The arrows then move in its list. */
static gboolean
focus_page (GtkWidget *results, GdkFrameClock *clock, gpointer pages)
{
  GtkWidget *page = gtk_stack_get_visible_child (pages), *list = find_list (page);

  if (gtk_widget_get_mapped (page) && gtk_widget_get_width (page) == 0)
    return G_SOURCE_CONTINUE;
  if (!list || !gtk_widget_child_focus (list, GTK_DIR_TAB_FORWARD))
    gtk_widget_child_focus (page, GTK_DIR_TAB_FORWARD);
  return G_SOURCE_REMOVE;
}

static void
on_page (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbWorkspace *self = data;

  show_page (self, g_variant_get_string (parameter, NULL));
  gtk_widget_add_tick_callback (self->results, focus_page, self->pages, NULL);
}

static void
on_enlarge (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbWorkspace *self = data;

  g_simple_action_set_state (action, state);
  fb_pane_set_enlarged (self->results, g_variant_get_boolean (state));
  gtk_widget_set_visible (self->results, TRUE);
}

static FbInspector *
show_inspector (FbWorkspace *self)
{
  gtk_widget_set_visible (GTK_WIDGET (self->inspector), TRUE);
  return self->inspector;
}

static void
on_rename (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_inspector_focus (show_inspector (data), FALSE);
}

static void
on_edit (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_inspector_focus (show_inspector (data), TRUE);
}

static void
on_dimensions (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_inspector_focus_dimensions (show_inspector (data));
}

static void
on_add_dimension (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_inspector_add_dimension (show_inspector (data));
}

static void
on_focus_canvas (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  gtk_widget_grab_focus (GTK_WIDGET (FB_WORKSPACE (data)->canvas));
}

static void
on_choose_pass (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_breadcrumb_focus_pass (FB_WORKSPACE (data)->breadcrumb);
}

static void
add_toggle (FbWorkspace *self, const char *name, gpointer panel)
{
  g_autoptr (GPropertyAction) action = g_property_action_new (name, panel, "visible");

  g_action_map_add_action (G_ACTION_MAP (self->actions), G_ACTION (action));
}

static void
add_results (FbWorkspace *self, FbRunner *runner)
{
  GtkWidget *problems = fb_problems_new (runner), *status = fb_status_bar_new (runner);

  gtk_stack_add_titled (self->pages, fb_tensor_page_new (runner), "tensor", "Tensor");
  gtk_stack_add_titled (self->pages, fb_timings_page_new (runner), "timings", "Timings");
  gtk_stack_add_titled (self->pages, fb_sweep_page_new (runner), "sweep", "Sweep");
  g_object_bind_property (problems, "title",
                          gtk_stack_add_titled (self->pages, problems, "problems", "Problems"),
                          "title", G_BINDING_DEFAULT);
  if (fb_runner_only_plans (runner))
    gtk_stack_set_visible_child_name (self->pages, "timings");
  gtk_box_prepend (GTK_BOX (status), fb_problems_button_new (problems));
  gtk_box_append (GTK_BOX (self), status);
  g_signal_connect_object (runner, "show-page", G_CALLBACK (show_page), self, G_CONNECT_SWAPPED);
}

FbWorkspace *
fb_workspace_new (FbRunner *runner)
{
  static const GActionEntry entries[] = {
    { "page", on_page, "s" },
    { "enlarge", NULL, NULL, "false", on_enlarge },
    { "rename", on_rename },
    { "edit", on_edit },
    { "focus-canvas", on_focus_canvas },
    { "dimensions", on_dimensions },
    { "choose-pass", on_choose_pass },
    { "add-dimension", on_add_dimension },
  };
  FbWorkspace *self = g_object_new (FB_TYPE_WORKSPACE, NULL);
  GtkWidget *overlay = gtk_widget_get_parent (GTK_WIDGET (self->canvas));
  GtkWidget *legend = fb_legend_new (runner);

  fb_canvas_bind (self->canvas, runner, self->picker);
  fb_shortcuts_add_to_canvas (GTK_WIDGET (self->canvas));
  fb_minimap_bind (self->minimap, self->canvas);
  self->breadcrumb = fb_breadcrumb_new (fb_runner_get_document (runner));
  gtk_overlay_add_overlay (GTK_OVERLAY (overlay), self->breadcrumb);
  gtk_widget_insert_before (self->breadcrumb, overlay, GTK_WIDGET (self->picker));
  gtk_overlay_add_overlay (GTK_OVERLAY (overlay), legend);
  gtk_widget_insert_before (legend, overlay, self->breadcrumb);
  g_signal_connect_object (self->canvas, "library-changed", G_CALLBACK (fb_palette_reload),
                           self->palette, G_CONNECT_SWAPPED);
  fb_inspector_bind (self->inspector, fb_runner_get_document (runner));
  add_results (self, runner);

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  add_toggle (self, "palette", self->palette);
  add_toggle (self, "inspector", self->inspector);
  add_toggle (self, "results", self->results);
  return self;
}

FbCanvas *
fb_workspace_get_canvas (FbWorkspace *self)
{
  return self->canvas;
}

GtkWidget *
fb_workspace_get_results (FbWorkspace *self)
{
  return self->results;
}

GtkWidget *
fb_workspace_get_inspector (FbWorkspace *self)
{
  return GTK_WIDGET (self->inspector);
}

GActionGroup *
fb_workspace_get_actions (FbWorkspace *self)
{
  return G_ACTION_GROUP (self->actions);
}

static void
fb_workspace_dispose (GObject *object)
{
  FbWorkspace *self = FB_WORKSPACE (object);

  g_clear_handle_id (&self->idle, g_source_remove);
  /* The group outlives the window, and its toggles would keep the panels and the graph alive. */
  if (self->actions) {
    g_auto (GStrv) names = g_action_group_list_actions (G_ACTION_GROUP (self->actions));

    for (char **name = names; *name; name++)
      g_action_map_remove_action (G_ACTION_MAP (self->actions), *name);
  }
  g_clear_object (&self->actions);
  G_OBJECT_CLASS (fb_workspace_parent_class)->dispose (object);
}

static void
fb_workspace_class_init (FbWorkspaceClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = fb_workspace_dispose;
  g_type_ensure (FB_TYPE_CANVAS);
  g_type_ensure (FB_TYPE_INSPECTOR);
  g_type_ensure (FB_TYPE_MINIMAP);
  g_type_ensure (FB_TYPE_PALETTE);
  g_type_ensure (FB_TYPE_PICKER);
  gtk_widget_class_set_template_from_resource (widget_class, FB_RESOURCE ("workspace.ui"));
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, canvas);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, picker);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, minimap);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, inspector);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, palette);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, results);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, empty_hint);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, pages);
  gtk_widget_class_bind_template_child (widget_class, FbWorkspace, zoom);
  gtk_widget_class_bind_template_callback (widget_class, on_painted);
}

static void
fb_workspace_init (FbWorkspace *self)
{
  self->actions = g_simple_action_group_new ();
  gtk_widget_init_template (GTK_WIDGET (self));
}
