/* Small widgets that the result pages are put together from. All text is plain. */
#pragma once

#include "widgets.h"

/* A paragraph that can be selected, and that asks for no more width than it is given. */
GtkWidget *fb_prose_new (const char *text, const char *classes);
/* Hides @label if @text is NULL. */
void fb_label_show (GtkWidget *label, const char *text);

/* @target is the action's string parameter, or NULL. */
GtkWidget *fb_button_new (const char *label, const char *action, const char *target);
void fb_menu_add (GMenu *menu, const char *label, const char *action, const char *target);

GtkWidget *fb_row_new (int spacing);
GtkWidget *fb_column_new (int spacing);
/* Returns @child. */
GtkWidget *fb_box_add (GtkWidget *box, GtkWidget *child);
/* For a box in a scrolled window, which takes the focus if a child had it. */
void fb_box_empty (GtkWidget *box);

/* A grid of names and figures, in @n_columns pairs. Adding takes @value, and returns its label. */
GtkWidget *fb_figures_new (int n_columns);
GtkWidget *fb_figures_add (GtkWidget *figures, const char *name, char *value);

/* Moves a column view's titles to the right, but for those with a bit in @text_columns. */
void fb_table_align_titles (GtkWidget *view, guint text_columns);

/* What a page shows in place of its content. */
GtkWidget *fb_placeholder_new (void);
void fb_placeholder_set (GtkWidget *placeholder, const char *title, const char *text);

/* Keeps a reference to @object for as long as @widget lives, and returns it. */
gpointer fb_widget_keep (GtkWidget *widget, gpointer object);

/* Cancels the questions asked with *@cancellable, and puts a new one there. */
GCancellable *fb_cancellable_renew (GCancellable **cancellable);
void fb_cancellable_clear (GCancellable **cancellable);
/* A cancelled question's callback must not touch its data, which may be gone. */
gboolean fb_was_cancelled (const GError *error);
