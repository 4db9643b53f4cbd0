#include "canvas/breadcrumb.h"

#include "base/text.h"
#include "widgets.h"

#define FB_TYPE_BREADCRUMB (fb_breadcrumb_get_type ())
G_DECLARE_FINAL_TYPE (FbBreadcrumb, fb_breadcrumb, FB, BREADCRUMB, GtkBox)

struct _FbBreadcrumb {
  GtkBox parent_instance;

  FbDocument *document;
  char *description;   /* of what it was built for */
  GPtrArray *steppers; /* of GtkSpinButton */
};

G_DEFINE_FINAL_TYPE (FbBreadcrumb, fb_breadcrumb, GTK_TYPE_BOX)

static guint
depth_of (gpointer widget)
{
  return GPOINTER_TO_UINT (g_object_get_data (widget, "depth"));
}

static FbCrumb *
crumb_at (FbBreadcrumb *self, guint index)
{
  return &g_array_index (fb_document_get_trail (self->document), FbCrumb, index);
}

static void
focus_canvas (GtkWidget *widget)
{
  gtk_widget_activate_action (widget, "panels.focus-canvas", NULL);
}

static void
on_crumb (FbBreadcrumb *self, GtkWidget *button)
{
  fb_document_leave (self->document, depth_of (button));
  focus_canvas (GTK_WIDGET (self));
}

static void
append_crumb (FbBreadcrumb *self, const char *title, guint depth)
{
  GtkWidget *label = fb_label_new (title, NULL);
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "child", label, "has-frame", FALSE,
                                    "focus-on-click", FALSE, NULL);

  g_object_set (label, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, "max-width-chars", 24, NULL);
  fb_widget_set_class (button, "current", depth == fb_document_get_trail (self->document)->len);
  g_object_set_data (G_OBJECT (button), "depth", GUINT_TO_POINTER (depth));
  g_signal_connect_swapped (button, "clicked", G_CALLBACK (on_crumb), self);
  if (depth > 0)
    gtk_box_append (GTK_BOX (self), g_object_new (GTK_TYPE_IMAGE, "icon-name", "pan-end-symbolic",
                                                  "opacity", 0.5, NULL));
  gtk_box_append (GTK_BOX (self), button);
}

static void
on_stepped (FbBreadcrumb *self, GtkSpinButton *stepper)
{
  gint64 pass = (gint64)gtk_spin_button_get_value (stepper);

  if (depth_of (stepper) < fb_document_get_trail (self->document)->len
      && crumb_at (self, depth_of (stepper))->pass != pass)
    fb_document_set_pass (self->document, depth_of (stepper), pass);
}

static void
on_pass_typed (GtkSpinButton *stepper)
{
  gtk_spin_button_update (stepper);
  focus_canvas (GTK_WIDGET (stepper));
}

static gboolean
select_all (GtkWidget *text, GdkFrameClock *clock, gpointer data)
{
  gtk_editable_select_region (GTK_EDITABLE (text), 0, -1);
  return G_SOURCE_REMOVE;
}

/* Once the click has put its cursor there, so that what is typed replaces the number. */
static void
select_soon (GtkWidget *text)
{
  gtk_widget_add_tick_callback (text, select_all, NULL, NULL);
}

static void
append_stepper (FbBreadcrumb *self, guint index, gint64 first, gint64 count)
{
  GtkWidget *stepper =
    gtk_spin_button_new_with_range ((double)first, (double)(first + count - 1), 1);
  GtkEditable *text = gtk_editable_get_delegate (GTK_EDITABLE (stepper));
  g_autofree char *total = g_strdup_printf ("of %" G_GINT64_FORMAT, count);
  GtkEventController *focus = gtk_event_controller_focus_new ();
  GtkWidget *label = fb_label_new (total, "hint");

  g_object_set (stepper, "valign", GTK_ALIGN_CENTER, "xalign", 0.5, "width-chars",
                first + count > 1000 ? 6 : 3, NULL);
  fb_widget_set_label (stepper, "Pass");
  fb_widget_set_tip (stepper, "The pass whose values and times are shown");
  g_object_set_data (G_OBJECT (stepper), "depth", GUINT_TO_POINTER (index));
  gtk_spin_button_set_value (GTK_SPIN_BUTTON (stepper), (double)crumb_at (self, index)->pass);
  g_signal_connect_swapped (stepper, "value-changed", G_CALLBACK (on_stepped), self);
  g_signal_connect_data (text, "activate", G_CALLBACK (on_pass_typed), stepper, NULL,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_swapped (focus, "enter", G_CALLBACK (select_soon), text);
  gtk_widget_add_controller (GTK_WIDGET (text), focus);
  gtk_label_set_ellipsize (GTK_LABEL (label), PANGO_ELLIPSIZE_NONE);
  gtk_box_append (GTK_BOX (self), stepper);
  gtk_box_append (GTK_BOX (self), label);
  g_ptr_array_add (self->steppers, stepper);
}

static void
append_sharing (FbBreadcrumb *self, gint64 passes, guint n_instances)
{
  g_autofree char *count = fb_format_count (passes);
  g_autofree char *text = g_strconcat ("Shared by ", count, NULL);
  GtkWidget *label = fb_label_new (text, "hint"), *button;

  fb_widget_set_tip (label, "An edit here changes every instance and every pass of this block");
  gtk_box_append (GTK_BOX (self), gtk_separator_new (GTK_ORIENTATION_VERTICAL));
  gtk_box_append (GTK_BOX (self), label);
  if (n_instances < 2)
    return;
  button = g_object_new (GTK_TYPE_BUTTON, "label", "Make Unique", "action-name",
                         "canvas.make-entered-unique", "focus-on-click", FALSE, NULL);
  fb_widget_set_tip (button, "Give this instance a copy of the block");
  gtk_box_append (GTK_BOX (self), button);
}

static char *
describe (FbBreadcrumb *self, gint64 passes, guint n_instances)
{
  GArray *trail = fb_document_get_trail (self->document);
  GString *text = g_string_new (fb_document_get_name (self->document));

  g_string_append_printf (text, "/%" G_GINT64_FORMAT " %u", passes, n_instances);
  for (FB_IN (FbCrumb, crumb, trail)) {
    gint64 first = 0, count = 0;

    fb_node_get_passes (crumb->instance, &first, &count);
    g_string_append_printf (text, "/%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, crumb->instance->id,
                            first, count);
  }
  return g_string_free (text, FALSE);
}

/* A step to another pass leaves the widgets as they are, since one of them has the focus. */
static void
update (FbBreadcrumb *self)
{
  FbGraph *shown = fb_document_get_shown (self->document);
  guint depth = fb_document_get_trail (self->document)->len;
  gboolean inside = depth > 0 && fb_block_get_name (shown);
  g_autoptr (GPtrArray) instances = inside ? fb_block_list_instances (shown) : g_ptr_array_new ();
  gint64 passes = inside ? fb_block_count_passes (shown) : 0, first, count;
  g_autofree char *old = self->description;

  self->description = describe (self, passes, instances->len);
  if (g_strcmp0 (old, self->description) == 0) {
    FB_EACH (GtkSpinButton, stepper, self->steppers)
      gtk_spin_button_set_value (stepper, (double)crumb_at (self, depth_of (stepper))->pass);
    return;
  }
  g_ptr_array_set_size (self->steppers, 0);
  fb_box_clear (GTK_BOX (self));
  gtk_widget_set_visible (GTK_WIDGET (self), inside);
  append_crumb (self, fb_document_get_name (self->document), 0);
  for (guint i = 0; i < depth; i++) {
    append_crumb (self, crumb_at (self, i)->instance->id, i + 1);
    if (fb_node_get_passes (crumb_at (self, i)->instance, &first, &count))
      append_stepper (self, i, first, count);
  }
  if (passes > 1)
    append_sharing (self, passes, instances->len);
}

GtkWidget *
fb_breadcrumb_new (FbDocument *document)
{
  FbBreadcrumb *self =
    g_object_new (FB_TYPE_BREADCRUMB, "halign", GTK_ALIGN_START, "valign", GTK_ALIGN_START, NULL);

  self->document = g_object_ref (document);
  g_signal_connect_object (document, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (document, "navigated", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (document, "notify::name", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  update (self);
  return GTK_WIDGET (self);
}

void
fb_breadcrumb_focus_pass (GtkWidget *breadcrumb)
{
  GPtrArray *steppers = FB_BREADCRUMB (breadcrumb)->steppers;

  if (steppers->len)
    gtk_widget_grab_focus (steppers->pdata[steppers->len - 1]);
}

static void
fb_breadcrumb_finalize (GObject *object)
{
  FbBreadcrumb *self = FB_BREADCRUMB (object);

  g_object_unref (self->document);
  g_ptr_array_unref (self->steppers);
  g_free (self->description);
  G_OBJECT_CLASS (fb_breadcrumb_parent_class)->finalize (object);
}

static void
fb_breadcrumb_class_init (FbBreadcrumbClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_breadcrumb_finalize;
}

static void
fb_breadcrumb_init (FbBreadcrumb *self)
{
  self->steppers = g_ptr_array_new ();
  gtk_widget_add_css_class (GTK_WIDGET (self), "floating");
  gtk_widget_add_css_class (GTK_WIDGET (self), "breadcrumb");
}
