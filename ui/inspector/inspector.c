#include "inspector/inspector.h"

#include "inspector/sheets.h"
#include "widgets.h"

struct _FbInspector {
  GtkBox parent_instance;
  GtkViewport *sheet;
  GtkViewport *dimensions;
  FbDocument *document;
  gboolean shows_several;
};

G_DEFINE_FINAL_TYPE (FbInspector, fb_inspector, GTK_TYPE_BOX)

static void
on_selection_changed (FbInspector *self)
{
  FbNode *node = fb_document_get_active (self->document);
  gboolean several = fb_document_get_selection (self->document)->len > 1;
  FbBoxKind kind;
  guint index;

  if (several && self->shows_several)
    return;
  self->shows_several = several;
  fb_widget_yield_focus (GTK_WIDGET (self->sheet));
  gtk_viewport_set_child (self->sheet, node      ? fb_node_sheet_new (self->document, node)
                                       : several ? fb_selection_sheet_new (self->document)
                                       : fb_document_get_box (self->document, &kind, &index)
                                         ? fb_box_sheet_new (self->document, kind, index)
                                       : fb_document_get_trail (self->document)->len
                                         ? fb_block_sheet_new (self->document)
                                         : fb_graph_sheet_new (self->document));
  gtk_adjustment_set_value (gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->sheet)), 0);
}

void
fb_inspector_bind (FbInspector *self, FbDocument *document)
{
  self->document = g_object_ref (document);
  gtk_viewport_set_child (self->dimensions, fb_dimensions_new (document));
  g_signal_connect_object (document, "selection-changed", G_CALLBACK (on_selection_changed), self,
                           G_CONNECT_SWAPPED);
  on_selection_changed (self);
}

/* In the tree's order. GTK's own Tab order goes by position, which a new sheet does not have yet.
 */
static void
list_controls (GtkWidget *widget, GPtrArray *controls)
{
  if (!gtk_widget_get_visible (widget))
    return;
  if (GTK_IS_ENTRY (widget) || GTK_IS_TEXT_VIEW (widget) || GTK_IS_DROP_DOWN (widget)
      || GTK_IS_SWITCH (widget) || GTK_IS_BUTTON (widget) || GTK_IS_RANGE (widget)) {
    g_ptr_array_add (controls, widget);
    return;
  }
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child;
       child = gtk_widget_get_next_sibling (child))
    list_controls (child, controls);
}

static void
focus_control (GtkViewport *viewport, int index)
{
  g_autoptr (GPtrArray) controls = g_ptr_array_new ();
  GtkWidget *control;

  list_controls (GTK_WIDGET (viewport), controls);
  if (!controls->len)
    return;
  control = controls->pdata[MIN (index, (int)controls->len - 1)];
  gtk_widget_grab_focus (control);
  if (GTK_IS_TEXT_VIEW (control))
    g_signal_emit_by_name (control, "select-all", TRUE);
}

void
fb_inspector_focus (FbInspector *self, gboolean past_name)
{
  const FbNode *node = past_name ? fb_document_get_active (self->document) : NULL;
  int index = 0;

  /* Up to a fill, each attribute has one control, and they follow the id. */
  for (int i = 0; node && node->op && !index && node->op->attrs[i].name; i++)
    if (node->op->attrs[i].shown)
      index = i + 1;
  focus_control (self->sheet, index ? index : node != NULL);
}

void
fb_inspector_focus_dimensions (FbInspector *self)
{
  focus_control (self->dimensions, 2);
}

void
fb_inspector_add_dimension (FbInspector *self)
{
  static const char usual[] = "MKNBHSDTE";
  FbGraph *graph = fb_document_get_shown (self->document);
  JsonObject *dims = fb_json_get_object (fb_graph_get_header (graph), "dims");
  int count = dims ? (int)json_object_get_size (dims) : 0;
  g_autofree char *name = NULL;

  for (guint i = 0; !name || fb_json_get (dims, name)
                    || fb_dims_get (fb_graph_get_dims (graph), name, &(FbFraction){ 0 });
       i++) {
    g_free (name);
    name = i < strlen (usual) ? g_strndup (usual + i, 1) : g_strdup_printf ("D%u", i);
  }
  fb_graph_set_dim (graph, name, fb_json_int (64), NULL);
  /* A row has four controls, and the name is the first. */
  focus_control (self->dimensions, 4 * count);
}

static void
fb_inspector_dispose (GObject *object)
{
  g_clear_object (&FB_INSPECTOR (object)->document);
  G_OBJECT_CLASS (fb_inspector_parent_class)->dispose (object);
}

static void
fb_inspector_class_init (FbInspectorClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = fb_inspector_dispose;
  gtk_widget_class_set_template_from_resource (widget_class,
                                               FB_RESOURCE ("inspector/inspector.ui"));
  gtk_widget_class_bind_template_child (widget_class, FbInspector, sheet);
  gtk_widget_class_bind_template_child (widget_class, FbInspector, dimensions);
}

static void
fb_inspector_init (FbInspector *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
