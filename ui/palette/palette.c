#include "palette/palette.h"

#include "palette/op-search.h"
#include "widgets.h"

struct _FbPalette {
  GtkBox parent_instance;
  GtkEditable *search;
  GtkListBox *list;
  GPtrArray *found; /* of FbOp, the best first */
};

G_DEFINE_FINAL_TYPE (FbPalette, fb_palette, GTK_TYPE_BOX)

static const FbOp *
op_of (GtkListBoxRow *row)
{
  return g_object_get_data (G_OBJECT (row), "op");
}

/* Its place among those found, or G_MAXINT. */
static int
rank (FbPalette *self, GtkListBoxRow *row)
{
  guint index;

  return g_ptr_array_find (self->found, op_of (row), &index) ? (int)index : G_MAXINT;
}

static gboolean
filter_row (GtkListBoxRow *row, gpointer self)
{
  return rank (self, row) < G_MAXINT;
}

static int
sort_rows (GtkListBoxRow *a, GtkListBoxRow *b, gpointer self)
{
  return rank (self, a) - rank (self, b);
}

static void
update_header (GtkListBoxRow *row, GtkListBoxRow *before, gpointer data)
{
  FbPalette *self = data;
  const char *category = op_of (row)->category;
  gboolean starts = !before || !g_str_equal (op_of (before)->category, category);

  gtk_list_box_row_set_header (row, starts && !*gtk_editable_get_text (self->search)
                                      ? fb_label_new (category, "section-title")
                                      : NULL);
}

static void
on_search_changed (FbPalette *self)
{
  g_ptr_array_unref (self->found);
  self->found = fb_op_search (gtk_editable_get_text (self->search));
  gtk_list_box_invalidate_filter (self->list);
  gtk_list_box_invalidate_sort (self->list);
}

static void
on_row_activated (FbPalette *self, GtkListBoxRow *row)
{
  gtk_widget_activate_action (GTK_WIDGET (self), "canvas.add-op", "(ss)", op_of (row)->name,
                              gtk_editable_get_text (self->search));
}

static void
on_search_activated (FbPalette *self)
{
  GtkListBoxRow *best = gtk_list_box_get_row_at_index (self->list, 0);

  if (filter_row (best, self))
    on_row_activated (self, best);
  gtk_editable_set_text (self->search, "");
}

static void
on_drag_begin (GtkDragSource *source, GdkDrag *drag, const FbOp *op)
{
  gtk_drag_icon_set_child (GTK_DRAG_ICON (gtk_drag_icon_get_for_drag (drag)),
                           fb_label_new (op->name, "op-chip"));
}

static GtkWidget *
make_row (const FbOp *op)
{
  GtkWidget *row = gtk_list_box_row_new ();
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 8);
  GtkDragSource *source = gtk_drag_source_new ();
  g_autoptr (GtkStringObject) name = gtk_string_object_new (op->name);
  g_autoptr (GdkContentProvider) content =
    gdk_content_provider_new_typed (GTK_TYPE_STRING_OBJECT, name);

  gtk_box_append (GTK_BOX (box), fb_op_swatch_new (op));
  gtk_box_append (GTK_BOX (box), fb_label_new (op->name, NULL));
  gtk_list_box_row_set_child (GTK_LIST_BOX_ROW (row), box);
  fb_widget_set_tip (row, op->summary);
  fb_widget_set_label (row, op->name);
  g_object_set_data (G_OBJECT (row), "op", (gpointer)op);
  gtk_drag_source_set_content (source, content);
  g_signal_connect (source, "drag-begin", G_CALLBACK (on_drag_begin), (gpointer)op);
  gtk_widget_add_controller (row, GTK_EVENT_CONTROLLER (source));
  return row;
}

static void
fb_palette_finalize (GObject *object)
{
  g_ptr_array_unref (FB_PALETTE (object)->found);
  G_OBJECT_CLASS (fb_palette_parent_class)->finalize (object);
}

static void
fb_palette_class_init (FbPaletteClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = fb_palette_finalize;
  gtk_widget_class_set_template_from_resource (widget_class, FB_RESOURCE ("palette/palette.ui"));
  gtk_widget_class_bind_template_child (widget_class, FbPalette, search);
  gtk_widget_class_bind_template_child (widget_class, FbPalette, list);
  gtk_widget_class_bind_template_callback (widget_class, on_search_changed);
  gtk_widget_class_bind_template_callback (widget_class, on_search_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_row_activated);
}

static void
fb_palette_init (FbPalette *self)
{
  self->found = fb_op_search ("");
  gtk_widget_init_template (GTK_WIDGET (self));
  for (const FbOp *const *op = fb_ops; *op; op++)
    gtk_list_box_append (self->list, make_row (*op));
  gtk_list_box_set_filter_func (self->list, filter_row, self, NULL);
  gtk_list_box_set_sort_func (self->list, sort_rows, self, NULL);
  gtk_list_box_set_header_func (self->list, update_header, self, NULL);
}
