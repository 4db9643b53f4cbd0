#include "viewer/parts.h"

GtkWidget *
fb_prose_new (const char *text, const char *classes)
{
  GtkWidget *label = fb_paragraph_new (text, classes);

  g_object_set (label, "selectable", TRUE, "focusable", FALSE, "max-width-chars", 20, NULL);
  return label;
}

void
fb_label_show (GtkWidget *label, const char *text)
{
  gtk_label_set_text (GTK_LABEL (label), text ? text : "");
  gtk_widget_set_visible (label, text != NULL);
}

GtkWidget *
fb_button_new (const char *label, const char *action, const char *target)
{
  GtkWidget *button = gtk_button_new_with_label (label);

  gtk_label_set_ellipsize (GTK_LABEL (gtk_button_get_child (GTK_BUTTON (button))),
                           PANGO_ELLIPSIZE_END);
  gtk_widget_add_css_class (button, "small");
  gtk_widget_set_focus_on_click (button, FALSE);
  gtk_widget_set_halign (button, GTK_ALIGN_START);
  gtk_widget_set_valign (button, GTK_ALIGN_CENTER);
  if (target)
    gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", target);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), action);
  return button;
}

void
fb_menu_add (GMenu *menu, const char *label, const char *action, const char *target)
{
  g_autoptr (GString) literal = g_string_new (label);

  g_string_replace (literal, "_", "__", 0);

  g_autoptr (GMenuItem) item = g_menu_item_new (literal->str, NULL);
  g_menu_item_set_action_and_target (item, action, "s", target);
  g_menu_append_item (menu, item);
}

GtkWidget *
fb_row_new (int spacing)
{
  return gtk_box_new (GTK_ORIENTATION_HORIZONTAL, spacing);
}

GtkWidget *
fb_column_new (int spacing)
{
  return gtk_box_new (GTK_ORIENTATION_VERTICAL, spacing);
}

GtkWidget *
fb_box_add (GtkWidget *box, GtkWidget *child)
{
  gtk_box_append (GTK_BOX (box), child);
  return child;
}

/* GTK 4.8 would go on sending keys to a removed child, and no shortcut would work. */
void
fb_box_empty (GtkWidget *box)
{
  GtkRoot *root = gtk_widget_get_root (box);
  GtkWidget *focus = root ? gtk_root_get_focus (root) : NULL;

  if (focus && gtk_widget_is_ancestor (focus, box))
    gtk_root_set_focus (root, gtk_widget_get_ancestor (box, GTK_TYPE_SCROLLED_WINDOW));
  fb_box_clear (GTK_BOX (box));
}

GtkWidget *
fb_figures_new (int n_columns)
{
  GtkWidget *grid = g_object_new (GTK_TYPE_GRID, "row-spacing", 2, "column-spacing", 12, NULL);

  gtk_widget_add_css_class (grid, "figures");
  g_object_set_data (G_OBJECT (grid), "n-columns", GINT_TO_POINTER (n_columns));
  return grid;
}

GtkWidget *
fb_figures_add (GtkWidget *figures, const char *name, char *value)
{
  int n_columns = GPOINTER_TO_INT (g_object_get_data (G_OBJECT (figures), "n-columns"));
  int count = GPOINTER_TO_INT (g_object_get_data (G_OBJECT (figures), "count"));
  GtkWidget *title = fb_label_new (name, "dim-label"), *label = fb_label_new (value, "numeric");

  gtk_widget_set_margin_start (title, count % n_columns ? 12 : 0);
  g_object_set (label, "xalign", 1.0, "hexpand", TRUE, "name", name, NULL);
  gtk_accessible_update_relation (GTK_ACCESSIBLE (label), GTK_ACCESSIBLE_RELATION_LABELLED_BY,
                                  title, NULL, -1);
  gtk_grid_attach (GTK_GRID (figures), title, count % n_columns * 2, count / n_columns, 1, 1);
  gtk_grid_attach (GTK_GRID (figures), label, count % n_columns * 2 + 1, count / n_columns, 1, 1);
  g_object_set_data (G_OBJECT (figures), "count", GINT_TO_POINTER (count + 1));
  g_free (value);
  return label;
}

/* A column has no alignment, so its title is reached through the header's widgets. */
void
fb_table_align_titles (GtkWidget *view, guint text_columns)
{
  GtkWidget *title = gtk_widget_get_first_child (gtk_widget_get_first_child (view));

  for (int i = 0; title; i++, title = gtk_widget_get_next_sibling (title))
    if (!(text_columns & 1U << i) && gtk_widget_get_first_child (title))
      gtk_widget_set_halign (gtk_widget_get_first_child (title), GTK_ALIGN_END);
}

GtkWidget *
fb_placeholder_new (void)
{
  GtkWidget *box = fb_column_new (6);

  g_object_set (box, "halign", GTK_ALIGN_CENTER, "valign", GTK_ALIGN_CENTER, "hexpand", TRUE, NULL);
  gtk_widget_add_css_class (box, "result-placeholder");
  g_object_set (fb_box_add (box, fb_label_new (NULL, "title-4 dim-label")), "xalign", 0.5, NULL);
  g_object_set (fb_box_add (box, fb_prose_new (NULL, "dim-label")), "xalign", 0.5, "justify",
                GTK_JUSTIFY_CENTER, "max-width-chars", 64, "lines", 5, "ellipsize",
                PANGO_ELLIPSIZE_END, NULL);
  return box;
}

void
fb_placeholder_set (GtkWidget *placeholder, const char *title, const char *text)
{
  fb_label_show (gtk_widget_get_first_child (placeholder), title);
  fb_label_show (gtk_widget_get_last_child (placeholder), text);
}

gpointer
fb_widget_keep (GtkWidget *widget, gpointer object)
{
  g_object_set_data_full (G_OBJECT (widget), G_OBJECT_TYPE_NAME (object),
                          g_object_ref_sink (object), g_object_unref);
  return object;
}

void
fb_cancellable_clear (GCancellable **cancellable)
{
  g_cancellable_cancel (*cancellable);
  g_clear_object (cancellable);
}

GCancellable *
fb_cancellable_renew (GCancellable **cancellable)
{
  fb_cancellable_clear (cancellable);
  return *cancellable = g_cancellable_new ();
}

gboolean
fb_was_cancelled (const GError *error)
{
  return g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}
