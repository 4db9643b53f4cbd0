#include "inspector/drop-down.h"

#include "widgets.h"

/* A longer list gets a search field. */
#define MAX_PLAIN 20
/* After this pause, typing starts anew. */
#define PAUSE_MS 1500

typedef struct {
  char text[32];
  guint32 time;
} Typed;

static guint
find_choice (GtkDropDown *self, const char *start)
{
  GtkStringList *list = GTK_STRING_LIST (gtk_drop_down_get_model (self));
  const char *choice;

  for (guint i = 0; (choice = gtk_string_list_get_string (list, i)); i++)
    if (g_ascii_strncasecmp (choice, start, strlen (start)) == 0)
      return i;
  return GTK_INVALID_LIST_POSITION;
}

/* In the open list, Return takes the row that is selected and has the focus. */
static void
go_to (GtkDropDown *self, guint index)
{
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (GTK_WIDGET (self)));
  GtkWidget *view = focus ? gtk_widget_get_ancestor (focus, GTK_TYPE_LIST_VIEW) : NULL;
  GtkWidget *row = view ? gtk_widget_get_first_child (view) : NULL;

  if (!view) {
    gtk_drop_down_set_selected (self, index);
    return;
  }
  gtk_selection_model_select_item (gtk_list_view_get_model (GTK_LIST_VIEW (view)), index, TRUE);
  for (; row && index > 0; index--)
    row = gtk_widget_get_next_sibling (row);
  if (row)
    gtk_widget_grab_focus (row);
}

static gboolean
on_key (GtkDropDown *self, guint key, guint code, GdkModifierType held, GtkEventController *keys)
{
  Typed *typed = g_object_get_data (G_OBJECT (self), "typed");
  guint32 now = gtk_event_controller_get_current_event_time (keys);
  gunichar c = gdk_keyval_to_unicode (key);
  char letter[] = { (char)c, '\0' };
  guint index;

  if (c > 127 || !g_ascii_isgraph (*letter) || held & (GDK_CONTROL_MASK | GDK_ALT_MASK))
    return FALSE;
  if (now - typed->time > PAUSE_MS)
    *typed->text = '\0';
  typed->time = now;
  g_strlcat (typed->text, letter, sizeof typed->text);
  if (find_choice (self, typed->text) == GTK_INVALID_LIST_POSITION)
    g_strlcpy (typed->text, letter, sizeof typed->text);
  if ((index = find_choice (self, typed->text)) != GTK_INVALID_LIST_POSITION)
    go_to (self, index);
  return TRUE;
}

/* The popover takes the keys while it is open, so the button and the popover both listen. */
static void
add_type_ahead (GtkWidget *self)
{
  g_object_set_data_full (G_OBJECT (self), "typed", g_new0 (Typed, 1), g_free);
  for (GtkWidget *child = gtk_widget_get_first_child (self); child;
       child = gtk_widget_get_next_sibling (child)) {
    GtkEventController *keys = gtk_event_controller_key_new ();

    gtk_event_controller_set_propagation_phase (keys, GTK_PHASE_CAPTURE);
    g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key), self);
    gtk_widget_add_controller (child, keys);
  }
}

static void
set_up_label (GtkSignalListItemFactory *factory, GtkListItem *item)
{
  gtk_list_item_set_child (item, fb_label_new (NULL, NULL));
}

static void
bind_label (GtkSignalListItemFactory *factory, GtkListItem *item)
{
  gtk_label_set_text (GTK_LABEL (gtk_list_item_get_child (item)),
                      gtk_string_object_get_string (gtk_list_item_get_item (item)));
}

GtkWidget *
fb_drop_down_new (GtkStringList *list)
{
  gboolean is_long = g_list_model_get_n_items (G_LIST_MODEL (list)) > MAX_PLAIN;
  GtkWidget *self = gtk_drop_down_new (
    G_LIST_MODEL (list), gtk_property_expression_new (GTK_TYPE_STRING_OBJECT, NULL, "string"));
  g_autoptr (GtkListItemFactory) label = gtk_signal_list_item_factory_new ();

  /* The list keeps GTK's own rows, which have the mark. The button's label must give way, or a long
   * choice would widen the panel. */
  g_signal_connect (label, "setup", G_CALLBACK (set_up_label), NULL);
  g_signal_connect (label, "bind", G_CALLBACK (bind_label), NULL);
  g_object_set (self, "list-factory", gtk_drop_down_get_factory (GTK_DROP_DOWN (self)), "factory",
                label, "hexpand", TRUE, "enable-search", is_long, NULL);
  if (!is_long)
    add_type_ahead (self);
  return self;
}
