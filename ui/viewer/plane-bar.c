#include "viewer/plane-bar.h"

#include "viewer/parts.h"

typedef struct {
  GtkWidget *box, *value;
  GtkAdjustment *index;
} Slider;

struct _FbPlaneBar {
  GtkBox parent_instance;

  FbPlane plane;
  gboolean touched, updating;
  GtkWidget *axes, *picture, *slider_box;
  GtkDropDown *choosers[2];
  Slider sliders[FB_MAX_RANK];
};

G_DEFINE_FINAL_TYPE (FbPlaneBar, fb_plane_bar, GTK_TYPE_BOX)

static void
update (FbPlaneBar *self)
{
  const FbPlane *plane = &self->plane;
  guint n_sliders = 0;

  self->updating = TRUE;
  gtk_widget_set_visible (self->axes, plane->axis[FB_DOWN] != FB_NO_AXIS);
  for (int d = 0; d < 2; d++)
    gtk_drop_down_set_selected (self->choosers[d], MAX (plane->axis[d], 0));
  gtk_widget_set_visible (self->picture, fb_plane_find_channels (&plane->type) != FB_NO_AXIS);
  gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->picture),
                                plane->channel_axis != FB_NO_AXIS);
  for (int axis = 0; axis < FB_MAX_RANK; axis++) {
    Slider *slider = &self->sliders[axis];
    g_autofree char *index = g_strdup_printf ("%" G_GINT64_FORMAT, plane->index[axis]);

    gtk_widget_set_visible (slider->box, axis < plane->type.rank && fb_plane_is_free (plane, axis));
    n_sliders += gtk_widget_get_visible (slider->box);
    gtk_adjustment_configure (slider->index, (double)plane->index[axis], FB_ALL_INDICES,
                              (double)plane->type.shape[axis] - 1, 1, 1, 0);
    gtk_label_set_text (GTK_LABEL (slider->value),
                        plane->index[axis] == FB_ALL_INDICES ? "all" : index);
  }
  gtk_flow_box_set_max_children_per_line (GTK_FLOW_BOX (self->slider_box), MAX (n_sliders, 1));
  gtk_widget_set_visible (self->slider_box, n_sliders > 0);
  self->updating = FALSE;
}

static void
on_control (FbPlaneBar *self)
{
  FbPlane *plane = &self->plane;
  gboolean picture = gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (self->picture));
  int down = (int)gtk_drop_down_get_selected (self->choosers[FB_DOWN]);
  int across = (int)gtk_drop_down_get_selected (self->choosers[FB_ACROSS]);

  if (self->updating)
    return;
  for (int axis = 0; axis < plane->type.rank; axis++)
    plane->index[axis] = llround (gtk_adjustment_get_value (self->sliders[axis].index));
  if (picture != (plane->channel_axis != FB_NO_AXIS))
    fb_plane_set_picture (plane, picture);
  else if (across != plane->axis[FB_ACROSS])
    fb_plane_set_axis (plane, FB_ACROSS, across);
  else if (plane->axis[FB_DOWN] != FB_NO_AXIS)
    fb_plane_set_axis (plane, FB_DOWN, down);
  self->touched = TRUE;
  update (self);
  g_signal_emit_by_name (self, "changed");
}

static void
list_axes (FbPlaneBar *self, const FbType *type)
{
  self->updating = TRUE;
  for (int d = 0; d < 2; d++) {
    g_autoptr (GtkStringList) names = gtk_string_list_new (NULL);

    for (int axis = 0; axis < type->rank; axis++)
      gtk_string_list_take (names, g_strdup_printf ("Axis %d", axis));
    gtk_drop_down_set_model (self->choosers[d], G_LIST_MODEL (names));
  }
}

void
fb_plane_bar_set_tensor (FbPlaneBar *self, const FbType *type, const FbStats *stats)
{
  FbPlane *plane = &self->plane;

  if (type->rank != plane->type.rank)
    list_axes (self, type);
  self->touched = self->touched && fb_type_same_shape (type, &plane->type);
  if (!self->touched) {
    *plane = fb_plane_default (type);
    if (stats->nan == 0 && stats->inf == 0)
      memset (plane->index, 0, sizeof plane->index);
    if (type->rank == 4 && fb_plane_find_channels (type) == 1 && stats->min >= 0 && stats->max <= 1)
      fb_plane_set_picture (plane, TRUE);
  }
  plane->type = *type;
  update (self);
}

GtkWidget *
fb_plane_bar_get_sliders (FbPlaneBar *self)
{
  return self->slider_box;
}

const FbPlane *
fb_plane_bar_get_plane (FbPlaneBar *self)
{
  return &self->plane;
}

void
fb_plane_bar_locate (FbPlaneBar *self, gint64 position, gint64 cell[2])
{
  self->plane.channel_axis = FB_NO_AXIS;
  fb_plane_locate (&self->plane, position, cell);
  self->touched = TRUE;
  update (self);
}

static void
fb_plane_bar_class_init (FbPlaneBarClass *klass)
{
  g_signal_new ("changed", FB_TYPE_PLANE_BAR, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE,
                0);
}

static void
add_slider (FbPlaneBar *self, int axis)
{
  Slider *slider = &self->sliders[axis];
  g_autofree char *name = g_strdup_printf ("Axis %d", axis);
  GtkWidget *scale = g_object_new (GTK_TYPE_SCALE, "round-digits", 0, "has-origin", FALSE,
                                   "hexpand", TRUE, "width-request", 64, "name", name, NULL);
  GtkWidget *row = fb_row_new (0);

  slider->box = g_object_new (GTK_TYPE_FLOW_BOX_CHILD, "child", row, "focusable", FALSE, NULL);
  gtk_flow_box_append (GTK_FLOW_BOX (self->slider_box), slider->box);
  slider->index = gtk_range_get_adjustment (GTK_RANGE (scale));
  g_object_set (fb_box_add (row, fb_label_new (name, "dim-label")), "ellipsize",
                PANGO_ELLIPSIZE_NONE, NULL);
  fb_box_add (row, scale);
  slider->value = fb_box_add (row, fb_label_new (NULL, "numeric"));
  g_object_set (slider->value, "width-chars", 3, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
  fb_widget_set_label (scale, name);
  gtk_widget_set_tooltip_text (scale, "The index along this axis. At the far left, each cell shows "
                                      "the worst value along all of it.");
  g_signal_connect_swapped (slider->index, "value-changed", G_CALLBACK (on_control), self);
}

static void
fb_plane_bar_init (FbPlaneBar *self)
{
  GtkWidget *box = GTK_WIDGET (self);

  self->plane.channel_axis = self->plane.axis[FB_DOWN] = FB_NO_AXIS;
  gtk_box_set_spacing (GTK_BOX (self), 10);
  self->axes = fb_box_add (box, fb_row_new (0));
  for (int d = 0; d < 2; d++) {
    const char *name = d == FB_DOWN ? "Rows" : "Columns";
    GtkWidget *chooser = gtk_drop_down_new (NULL, NULL);

    if (d == FB_ACROSS)
      fb_box_add (self->axes, fb_label_new ("×", "dim-label"));
    self->choosers[d] = GTK_DROP_DOWN (fb_box_add (self->axes, chooser));
    gtk_widget_set_tooltip_text (chooser, name);
    fb_widget_set_label (chooser, name);
    g_signal_connect_swapped (chooser, "notify::selected", G_CALLBACK (on_control), self);
  }
  self->picture = fb_box_add (box, gtk_toggle_button_new_with_label ("Picture"));
  gtk_widget_add_css_class (self->picture, "flat");
  gtk_widget_set_tooltip_text (self->picture, "Show Three Channels as Red, Green and Blue");
  g_signal_connect_swapped (self->picture, "toggled", G_CALLBACK (on_control), self);
  self->slider_box =
    fb_widget_keep (box, g_object_new (GTK_TYPE_FLOW_BOX, "selection-mode", GTK_SELECTION_NONE,
                                       "homogeneous", TRUE, "column-spacing", 24, NULL));
  gtk_widget_add_css_class (self->slider_box, "axis-sliders");
  for (int axis = 0; axis < FB_MAX_RANK; axis++)
    add_slider (self, axis);
  update (self);
}
