#include "inspector/field.h"

#include "inspector/drop-down.h"
#include "widgets.h"

typedef struct {
  GtkWidget *control;
  FbSubject subject;
  const FbAccess *access;
  void (*show) (GtkWidget *control, const char *text);
  char *name;
  char *known;  /* the value when the control last agreed with it */
  char *before; /* the value when this typing began, or NULL */
  gboolean busy;
} Field;

static Field *
field_of (GtkWidget *control)
{
  return g_object_get_data (G_OBJECT (control), "field");
}

/* A document tells of a change before it drops what the change removed from its selection. */
static gboolean
is_gone (const FbSubject *subject)
{
  FbBoxKind kind;
  guint index;

  if (subject->key && g_str_equal (subject->key, "box"))
    return !fb_document_get_box (subject->document, &kind, &index);
  return subject->node && subject->node->removed;
}

static void
show_refusal (Field *field, const GError *error)
{
  if (!GTK_IS_ENTRY (field->control))
    return;
  fb_widget_set_class (field->control, "error", error != NULL);
  g_object_set (field->control, "secondary-icon-name", error ? "dialog-error-symbolic" : NULL,
                "secondary-icon-tooltip-text", error ? error->message : NULL, NULL);
  /* An empty icon would still take its room from the text. */
  if (GTK_IS_IMAGE (gtk_widget_get_last_child (field->control)))
    gtk_widget_set_visible (gtk_widget_get_last_child (field->control), error != NULL);
}

/* What was typed stays as it was typed, until the value changes by other means. */
static void
refresh (GtkWidget *control)
{
  Field *field = field_of (control);
  g_autofree char *value = NULL;

  if (field->busy || is_gone (&field->subject))
    return;
  value = field->access->get (&field->subject);
  if (g_strcmp0 (value, field->known) == 0)
    return;
  field->busy = TRUE;
  field->show (control, value);
  field->busy = FALSE;
  show_refusal (field, NULL);
  g_clear_pointer (&field->before, g_free);
  g_free (field->known);
  field->known = g_steal_pointer (&value);
}

static void
apply (GtkWidget *control, const char *text, gboolean typed)
{
  g_autoptr (GtkWidget) held = g_object_ref (control);
  Field *field = field_of (held);
  FbGraph *graph = fb_subject_graph (&field->subject);
  g_autofree char *label = g_strconcat ("Change ", field->name, NULL);
  g_autoptr (GError) error = NULL;

  if (field->busy || is_gone (&field->subject))
    return;
  if (!field->before)
    field->before = g_strdup (field->known);
  field->busy = TRUE;
  fb_graph_begin (graph, label, typed ? label : NULL);
  field->access->set (&field->subject, text, &error);
  fb_graph_end (graph);
  field->busy = FALSE;
  show_refusal (field, error);
  g_free (field->known);
  field->known = field->access->get (&field->subject);
}

static void
free_field (gpointer data)
{
  Field *field = data;

  g_object_unref (field->subject.document);
  g_free (field->name);
  g_free (field->before);
  g_free (field->known);
  g_free (field);
}

/* Text that was refused gives way to the value from before the typing, and a notice says why. */
static void
finish_typing (GtkWidget *control)
{
  Field *field = field_of (control);
  g_autofree char *refusal =
    GTK_IS_ENTRY (control)
      ? gtk_entry_get_icon_tooltip_text (GTK_ENTRY (control), GTK_ENTRY_ICON_SECONDARY)
      : NULL;

  if (refusal) {
    g_autofree char *before = g_strdup (field->before);

    fb_document_notice (field->subject.document, "%s", refusal);
    gtk_editable_set_text (GTK_EDITABLE (control), before);
  }
  g_clear_pointer (&field->before, g_free);
  fb_graph_seal (fb_subject_graph (&field->subject));
}

static GtkWidget *
tie (GtkWidget *control, const char *name, FbSubject subject, const FbAccess *access,
     void (*show) (GtkWidget *, const char *))
{
  Field *field = g_new (Field, 1);
  GtkEventController *focus = gtk_event_controller_focus_new ();

  *field = (Field){ control, subject, access, show, g_strdup (name) };
  g_object_ref (subject.document);
  g_object_set_data_full (G_OBJECT (control), "field", field, free_field);
  fb_widget_set_label (control, name);
  g_signal_connect_object (subject.document, "changed", G_CALLBACK (refresh), control,
                           G_CONNECT_SWAPPED);
  if (subject.several)
    g_signal_connect_object (subject.document, "selection-changed", G_CALLBACK (refresh), control,
                             G_CONNECT_SWAPPED);
  g_signal_connect_swapped (focus, "leave", G_CALLBACK (finish_typing), control);
  gtk_widget_add_controller (control, focus);
  refresh (control);
  return control;
}

static void
show_in_entry (GtkWidget *control, const char *text)
{
  gtk_editable_set_text (GTK_EDITABLE (control), text);
}

static void
on_entry_changed (GtkWidget *control)
{
  apply (control, gtk_editable_get_text (GTK_EDITABLE (control)), TRUE);
}

GtkWidget *
fb_entry_field_new (const char *name, FbSubject subject, const FbAccess *access,
                    const char *placeholder)
{
  GtkWidget *entry =
    g_object_new (GTK_TYPE_ENTRY, "placeholder-text", placeholder, "width-chars", 3,
                  "max-width-chars", 3, "hexpand", TRUE, "enable-undo", FALSE, NULL);

  tie (entry, name, subject, access, show_in_entry);
  g_signal_connect (entry, "changed", G_CALLBACK (on_entry_changed), NULL);
  g_signal_connect (entry, "activate", G_CALLBACK (finish_typing), NULL);
  return entry;
}

static void
show_in_text (GtkWidget *control, const char *text)
{
  gtk_text_buffer_set_text (gtk_text_view_get_buffer (GTK_TEXT_VIEW (control)), text, -1);
}

static void
on_text_changed (GtkWidget *control, GtkTextBuffer *buffer)
{
  g_autofree char *text = NULL;

  g_object_get (buffer, "text", &text, NULL);
  apply (control, text, TRUE);
}

GtkWidget *
fb_text_field_new (const char *name, FbSubject subject, const FbAccess *access)
{
  GtkWidget *view = g_object_new (GTK_TYPE_TEXT_VIEW, "wrap-mode", GTK_WRAP_WORD_CHAR,
                                  "accepts-tab", FALSE, "hexpand", TRUE, "top-margin", 6,
                                  "bottom-margin", 6, "left-margin", 8, "right-margin", 8, NULL);
  GtkTextBuffer *buffer = gtk_text_view_get_buffer (GTK_TEXT_VIEW (view));

  gtk_text_buffer_set_enable_undo (buffer, FALSE);
  tie (view, name, subject, access, show_in_text);
  g_signal_connect_object (buffer, "changed", G_CALLBACK (on_text_changed), view,
                           G_CONNECT_SWAPPED);
  return view;
}

static void
show_in_switch (GtkWidget *control, const char *text)
{
  gtk_switch_set_active (GTK_SWITCH (control), g_str_equal (text, "true"));
}

static void
on_switched (GtkWidget *control)
{
  apply (control, gtk_switch_get_active (GTK_SWITCH (control)) ? "true" : "false", FALSE);
}

GtkWidget *
fb_switch_field_new (const char *name, FbSubject subject, const FbAccess *access)
{
  GtkWidget *control =
    g_object_new (GTK_TYPE_SWITCH, "halign", GTK_ALIGN_START, "valign", GTK_ALIGN_CENTER, NULL);

  tie (control, name, subject, access, show_in_switch);
  g_signal_connect (control, "notify::active", G_CALLBACK (on_switched), NULL);
  return control;
}

static gboolean
has_unset (GtkWidget *control)
{
  return g_object_get_data (G_OBJECT (control), "has-unset") != NULL;
}

/* A value that is none of the choices, as a file may have it, joins them. */
static void
show_in_choice (GtkWidget *control, const char *text)
{
  GtkStringList *list = GTK_STRING_LIST (gtk_drop_down_get_model (GTK_DROP_DOWN (control)));
  guint index = *text && has_unset (control);
  const char *choice;

  while ((*text || !has_unset (control)) && (choice = gtk_string_list_get_string (list, index))
         && !g_str_equal (choice, text))
    index++;
  if (!gtk_string_list_get_string (list, index))
    gtk_string_list_append (list, text);
  gtk_drop_down_set_selected (GTK_DROP_DOWN (control), index);
}

static void
on_chosen (GtkWidget *control)
{
  GtkStringObject *item = gtk_drop_down_get_selected_item (GTK_DROP_DOWN (control));
  gboolean unset = has_unset (control) && gtk_drop_down_get_selected (GTK_DROP_DOWN (control)) == 0;

  if (item)
    apply (control, unset ? "" : gtk_string_object_get_string (item), FALSE);
}

GtkWidget *
fb_choice_field_new (const char *name, FbSubject subject, const FbAccess *access,
                     const char *const *choices, const char *unset)
{
  GtkStringList *list = gtk_string_list_new (choices);
  GtkWidget *control;

  if (unset)
    gtk_string_list_splice (list, 0, 0, (const char *[]){ unset, NULL });
  control = fb_drop_down_new (list);
  g_object_set_data (G_OBJECT (control), "has-unset", GINT_TO_POINTER (unset != NULL));
  tie (control, name, subject, access, show_in_choice);
  g_signal_connect (control, "notify::selected", G_CALLBACK (on_chosen), NULL);
  return control;
}

GtkWidget *
fb_field_row_new (const char *name, GtkWidget *control, const char *help)
{
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 8);
  GtkWidget *label = fb_label_new (name, "field-name");

  gtk_label_set_ellipsize (GTK_LABEL (label), PANGO_ELLIPSIZE_NONE);
  fb_widget_set_tip (row, help);
  gtk_box_append (GTK_BOX (row), label);
  gtk_box_append (GTK_BOX (row), control);
  return row;
}

typedef struct {
  FbSubject subject;
  char *(*describe) (const FbSubject *subject);
  void (*build) (const FbSubject *subject, GtkBox *box);
  char *description;
} Section;

static void
free_section (gpointer data)
{
  Section *section = data;

  g_object_unref (section->subject.document);
  g_free (section->description);
  g_free (section);
}

static void
refresh_section (GtkWidget *box)
{
  Section *section = g_object_get_data (G_OBJECT (box), "section");
  g_autofree char *old = NULL;

  if (is_gone (&section->subject))
    return;
  old = section->description;
  section->description = section->describe (&section->subject);
  if (g_strcmp0 (old, section->description) == 0)
    return;
  fb_box_clear (GTK_BOX (box));
  section->build (&section->subject, GTK_BOX (box));
  gtk_widget_set_visible (box, gtk_widget_get_first_child (box) != NULL);
}

GtkWidget *
fb_section_new (FbSubject subject, char *(*describe) (const FbSubject *subject),
                void (*build) (const FbSubject *subject, GtkBox *box))
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 5);
  Section *section = g_new (Section, 1);

  *section = (Section){ subject, describe, build };
  g_object_ref (subject.document);
  g_object_set_data_full (G_OBJECT (box), "section", section, free_section);
  g_signal_connect_object (subject.document, "changed", G_CALLBACK (refresh_section), box,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (subject.document, "navigated", G_CALLBACK (refresh_section), box,
                           G_CONNECT_SWAPPED);
  if (subject.several)
    g_signal_connect_object (subject.document, "selection-changed", G_CALLBACK (refresh_section),
                             box, G_CONNECT_SWAPPED);
  refresh_section (box);
  return box;
}

const FbSubject *
fb_section_get_subject (GtkWidget *widget)
{
  Section *section;

  while (!(section = g_object_get_data (G_OBJECT (widget), "section")))
    widget = gtk_widget_get_parent (widget);
  return &section->subject;
}
