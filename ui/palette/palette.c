#include "palette/palette.h"

#include "graph/library.h"
#include "palette/catalogue.h"
#include "widgets.h"

struct _FbPalette {
  GtkBox parent_instance;
  GtkEditable *search;
  GtkListBox *list;
  GPtrArray *library;
  GArray *found; /* of FbOffer, the best first */
};

G_DEFINE_FINAL_TYPE (FbPalette, fb_palette, GTK_TYPE_BOX)

static const FbOffer *
offer_of (GtkListBoxRow *row)
{
  return g_object_get_data (G_OBJECT (row), "offer");
}

/* Its place among those found, or G_MAXINT. */
static int
rank (FbPalette *self, GtkListBoxRow *row)
{
  for (guint i = 0; i < self->found->len; i++)
    if (g_array_index (self->found, FbOffer, i).key == offer_of (row)->key)
      return (int)i;
  return G_MAXINT;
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
  const char *category = offer_of (row)->category;
  gboolean starts = !before || !g_str_equal (offer_of (before)->category, category);

  gtk_list_box_row_set_header (row, starts && !*gtk_editable_get_text (self->search)
                                      ? fb_label_new (category, "section-title")
                                      : NULL);
}

static void
on_search_changed (FbPalette *self)
{
  g_clear_pointer (&self->found, g_array_unref);
  self->found = fb_catalogue_search (NULL, self->library, gtk_editable_get_text (self->search));
  gtk_list_box_invalidate_filter (self->list);
  gtk_list_box_invalidate_sort (self->list);
}

static void
on_row_activated (FbPalette *self, GtkListBoxRow *row)
{
  gtk_widget_activate_action (GTK_WIDGET (self), "canvas.add-op", "(ss)", offer_of (row)->key,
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
on_drag_begin (GtkDragSource *source, GdkDrag *drag, const char *title)
{
  gtk_drag_icon_set_child (GTK_DRAG_ICON (gtk_drag_icon_get_for_drag (drag)),
                           fb_label_new (title, "op-chip"));
}

static GtkWidget *
make_row (const FbOffer *offer)
{
  GtkWidget *row = gtk_list_box_row_new ();
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 8);
  GtkDragSource *source = gtk_drag_source_new ();
  g_autoptr (GtkStringObject) name = gtk_string_object_new (offer->key);
  g_autoptr (GdkContentProvider) content =
    gdk_content_provider_new_typed (GTK_TYPE_STRING_OBJECT, name);

  GtkWidget *label = fb_paragraph_new (offer->title, NULL);

  g_object_set (label, "max-width-chars", 1, "hexpand", TRUE, NULL);
  gtk_box_append (GTK_BOX (box), fb_op_swatch_new (offer->op));
  gtk_box_append (GTK_BOX (box), label);
  gtk_list_box_row_set_child (GTK_LIST_BOX_ROW (row), box);
  fb_widget_set_tip (row, offer->summary);
  fb_widget_set_label (row, offer->title);
  g_object_set_data_full (G_OBJECT (row), "offer", g_memdup2 (offer, sizeof *offer), g_free);
  gtk_drag_source_set_content (source, content);
  g_signal_connect (source, "drag-begin", G_CALLBACK (on_drag_begin), (gpointer)offer->title);
  gtk_widget_add_controller (row, GTK_EVENT_CONTROLLER (source));
  return row;
}

void
fb_palette_reload (FbPalette *self)
{
  g_autoptr (GArray) all = NULL;
  GtkListBoxRow *row;

  while ((row = gtk_list_box_get_row_at_index (self->list, 0)))
    gtk_list_box_remove (self->list, GTK_WIDGET (row));
  g_clear_pointer (&self->library, g_ptr_array_unref);
  self->library = fb_library_list ();
  on_search_changed (self);
  all = fb_catalogue_search (NULL, self->library, "");
  for (FB_IN (FbOffer, offer, all))
    gtk_list_box_append (self->list, make_row (offer));
}

static void
fb_palette_finalize (GObject *object)
{
  g_array_unref (FB_PALETTE (object)->found);
  g_ptr_array_unref (FB_PALETTE (object)->library);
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

  gtk_widget_init_template (GTK_WIDGET (self));
  fb_palette_reload (self);
  gtk_list_box_set_filter_func (self->list, filter_row, self, NULL);
  gtk_list_box_set_sort_func (self->list, sort_rows, self, NULL);
  gtk_list_box_set_header_func (self->list, update_header, self, NULL);
}
