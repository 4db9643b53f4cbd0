#include "canvas/picker.h"

#include "widgets.h"

#define WIDTH 340
#define HEIGHT 300
#define ENTRY_HEIGHT 44
#define MAX_ROWS 80

struct _FbPicker {
  GtkBox parent_instance;
  GtkEditable *search;
  GtkListBox *list;
  GtkScrolledWindow *scroller;
  GtkWidget *all;
  GtkLabel *all_label;
  const FbPickerMode *mode; /* NULL while closed */
  GtkWidget *owner;
  FbChoice choices[MAX_ROWS];
  int count;
};

G_DEFINE_FINAL_TYPE (FbPicker, fb_picker, GTK_TYPE_BOX)

gboolean
fb_picker_add (FbPicker *self, const FbOp *op, const char *title, const char *detail,
               FbChoice choice)
{
  GtkWidget *box, *row, *hint;

  if (self->count == MAX_ROWS)
    return FALSE;
  box = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 8);
  hint = fb_label_new (detail, "hint");
  g_object_set (hint, "hexpand", TRUE, "max-width-chars", 1, NULL);
  gtk_box_append (GTK_BOX (box), fb_op_swatch_new (op));
  gtk_box_append (GTK_BOX (box), fb_label_new (title, NULL));
  gtk_box_append (GTK_BOX (box), hint);
  row = g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", box, "focusable", FALSE, NULL);
  fb_widget_set_tip (row, detail);
  fb_widget_set_label (row, title);
  gtk_list_box_append (self->list, row);
  self->choices[self->count++] = choice;
  return TRUE;
}

void
fb_picker_set_total (FbPicker *self, guint total)
{
  g_autofree char *text = g_strdup_printf ("Select All %u Matches", total);

  gtk_label_set_text (self->all_label, text);
  gtk_widget_set_visible (self->all, total > 1 && *gtk_editable_get_text (self->search));
}

static void
highlight (FbPicker *self, int index)
{
  GtkListBoxRow *row =
    gtk_list_box_get_row_at_index (self->list, CLAMP (index, 0, self->count - 1));
  graphene_rect_t bounds;

  if (!row)
    return;
  gtk_list_box_select_row (self->list, row);
  gtk_accessible_update_relation (GTK_ACCESSIBLE (self->search),
                                  GTK_ACCESSIBLE_RELATION_ACTIVE_DESCENDANT, row, -1);
  if (gtk_widget_compute_bounds (GTK_WIDGET (row), GTK_WIDGET (self->list), &bounds))
    gtk_adjustment_clamp_page (gtk_scrolled_window_get_vadjustment (self->scroller),
                               bounds.origin.y, bounds.origin.y + bounds.size.height + 8);
}

static void
refill (FbPicker *self)
{
  if (!self->mode)
    return;
  gtk_accessible_reset_relation (GTK_ACCESSIBLE (self->search),
                                 GTK_ACCESSIBLE_RELATION_ACTIVE_DESCENDANT);
  for (; self->count > 0; self->count--)
    gtk_list_box_remove (self->list, GTK_WIDGET (gtk_list_box_get_row_at_index (self->list, 0)));
  gtk_widget_set_visible (self->all, FALSE);
  self->mode->search (self->owner, gtk_editable_get_text (self->search));
  highlight (self, 0);
}

void
fb_picker_open (FbPicker *self, const FbPickerMode *mode, GtkWidget *owner, FbPoint at)
{
  int width = gtk_widget_get_width (owner), height = gtk_widget_get_height (owner);
  int own_height = CLAMP (height - 16, 100, HEIGHT);
  GtkWidget *widget = GTK_WIDGET (self);

  self->mode = NULL;
  gtk_editable_set_text (self->search, "");
  g_object_set (self->search, "placeholder-text", mode->placeholder, NULL);
  fb_widget_set_label (GTK_WIDGET (self->search), mode->placeholder);
  self->mode = mode;
  self->owner = owner;
  refill (self);
  gtk_widget_set_size_request (widget, WIDTH, -1);
  gtk_scrolled_window_set_max_content_height (
    self->scroller, own_height - ENTRY_HEIGHT * (mode->choose_all ? 2 : 1));
  gtk_widget_set_margin_start (widget, MAX (8, MIN (at.x, width - WIDTH - 8)));
  gtk_widget_set_margin_top (widget, MAX (8, MIN (at.y - 22, height - own_height - 8)));
  gtk_widget_set_visible (widget, TRUE);
  gtk_widget_grab_focus (GTK_WIDGET (self->search));
}

void
fb_picker_close (FbPicker *self)
{
  if (!self->mode)
    return;
  self->mode = NULL;
  gtk_widget_grab_focus (self->owner);
  gtk_widget_set_visible (GTK_WIDGET (self), FALSE);
  gtk_widget_queue_draw (self->owner);
}

/* Losing the focus to another window leaves it open. */
static void
on_focus_left (FbPicker *self)
{
  GtkRoot *root = gtk_widget_get_root (GTK_WIDGET (self));

  if (!self->mode || !root || !gtk_window_is_active (GTK_WINDOW (root)))
    return;
  self->mode = NULL;
  gtk_widget_set_visible (GTK_WIDGET (self), FALSE);
  gtk_widget_queue_draw (self->owner);
}

static void
on_row_activated (FbPicker *self, GtkListBoxRow *row)
{
  const FbPickerMode *mode = self->mode;

  if (!mode || !row)
    return;
  fb_picker_close (self);
  mode->choose (self->owner, self->choices[gtk_list_box_row_get_index (row)]);
}

static void
on_search_activated (FbPicker *self)
{
  on_row_activated (self, gtk_list_box_get_selected_row (self->list));
}

static void
on_choose_all (FbPicker *self)
{
  const FbPickerMode *mode = self->mode;

  if (!mode || !mode->choose_all)
    return;
  fb_picker_close (self);
  mode->choose_all (self->owner, gtk_editable_get_text (self->search));
}

static gboolean
on_key_pressed (FbPicker *self, guint key, guint code, GdkModifierType held)
{
  GtkListBoxRow *row = gtk_list_box_get_selected_row (self->list);
  int step = key == GDK_KEY_Down || key == GDK_KEY_Tab          ? 1
             : key == GDK_KEY_Up || key == GDK_KEY_ISO_Left_Tab ? -1
             : key == GDK_KEY_Page_Down                         ? 8
             : key == GDK_KEY_Page_Up                           ? -8
                                                                : 0;

  if ((key == GDK_KEY_Return || key == GDK_KEY_KP_Enter) && held & GDK_SHIFT_MASK) {
    on_choose_all (self);
    return TRUE;
  }
  if (step && row)
    highlight (self, gtk_list_box_row_get_index (row) + step);
  return step != 0;
}

static void
fb_picker_class_init (FbPickerClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_set_template_from_resource (widget_class, FB_RESOURCE ("canvas/picker.ui"));
  gtk_widget_class_bind_template_child (widget_class, FbPicker, search);
  gtk_widget_class_bind_template_child (widget_class, FbPicker, list);
  gtk_widget_class_bind_template_child (widget_class, FbPicker, scroller);
  gtk_widget_class_bind_template_child (widget_class, FbPicker, all);
  gtk_widget_class_bind_template_child (widget_class, FbPicker, all_label);
  gtk_widget_class_bind_template_callback (widget_class, on_choose_all);
  gtk_widget_class_bind_template_callback (widget_class, refill);
  gtk_widget_class_bind_template_callback (widget_class, fb_picker_close);
  gtk_widget_class_bind_template_callback (widget_class, on_focus_left);
  gtk_widget_class_bind_template_callback (widget_class, on_row_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_search_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_key_pressed);
}

static void
fb_picker_init (FbPicker *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
