#include "inspector/sheets.h"

#include "draw/notation.h"
#include "widgets.h"

GtkBox *
fb_sheet_new (const char *title, const FbOp *op)
{
  GtkBox *sheet = GTK_BOX (gtk_box_new (GTK_ORIENTATION_VERTICAL, 5));
  GtkBox *heading = GTK_BOX (gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 8));

  gtk_widget_add_css_class (GTK_WIDGET (sheet), "sheet");
  if (op)
    gtk_box_append (heading, fb_op_swatch_new (op));
  gtk_box_append (heading, fb_label_new (title, "sheet-title"));
  gtk_box_append (sheet, GTK_WIDGET (heading));
  return sheet;
}

void
fb_sheet_append_title (GtkBox *sheet, const char *title)
{
  gtk_box_append (sheet, fb_label_new (title, "section-title"));
}

void
fb_sheet_append_entry (GtkBox *sheet, const char *name, FbSubject subject, const FbAccess *access,
                       const char *placeholder, const char *help)
{
  gtk_box_append (
    sheet, fb_field_row_new (name, fb_entry_field_new (name, subject, access, placeholder), help));
}

/* A key of the node if there is one, and else of the graph. */
static char *
get_text (const FbSubject *subject)
{
  JsonObject *record =
    subject->node ? subject->node->record : fb_graph_get_header (fb_subject_graph (subject));

  return fb_notation_format (FB_ATTR_TEXT, fb_json_get (record, subject->key));
}

static gboolean
set_text (const FbSubject *subject, const char *text, GError **error)
{
  JsonNode *value =
    fb_notation_parse (g_str_equal (subject->key, "seed") ? FB_ATTR_WHOLE : FB_ATTR_TEXT, text);

  if (subject->node)
    fb_graph_set_node_key (fb_subject_graph (subject), subject->node, subject->key, value);
  else
    fb_graph_set_key (fb_subject_graph (subject), subject->key, value);
  return TRUE;
}

const FbAccess fb_text_access = { get_text, set_text };

static char *
get_tf32 (const FbSubject *subject)
{
  return g_strdup (fb_graph_get_tf32 (fb_subject_graph (subject)) ? "true" : "false");
}

static gboolean
set_tf32 (const FbSubject *subject, const char *text, GError **error)
{
  fb_graph_set_key (fb_subject_graph (subject), "tf32",
                    g_str_equal (text, "true") ? NULL : fb_json_bool (FALSE));
  return TRUE;
}

void
fb_sheet_append_texts (GtkBox *sheet, FbDocument *document)
{
  fb_sheet_append_title (sheet, "Title");
  gtk_box_append (sheet, fb_entry_field_new ("title", (FbSubject){ document, .key = "title" },
                                             &fb_text_access, NULL));
  fb_sheet_append_title (sheet, "Note");
  gtk_box_append (
    sheet, fb_text_field_new ("note", (FbSubject){ document, .key = "note" }, &fb_text_access));
}

GtkWidget *
fb_graph_sheet_new (FbDocument *document)
{
  static const FbAccess tf32_access = { get_tf32, set_tf32 };
  GtkBox *sheet = fb_sheet_new ("Graph", NULL);

  gtk_box_append (sheet, fb_paragraph_new ("Select a node to edit it.", "summary"));
  fb_sheet_append_entry (sheet, "seed", (FbSubject){ document, .key = "seed" }, &fb_text_access,
                         "0", "Another seed gives each random input other values");
  gtk_box_append (
    sheet,
    fb_field_row_new ("TF32", fb_switch_field_new ("TF32", (FbSubject){ document }, &tf32_access),
                      "Lets f32 products use the tensor cores, with a 10-bit mantissa"));
  fb_sheet_append_texts (sheet, document);
  return GTK_WIDGET (sheet);
}

static char *
get_box_text (const FbSubject *subject)
{
  const char *text =
    fb_graph_get_box (fb_subject_graph (subject), subject->box_kind, subject->box).text;

  return g_strdup (text ? text : "");
}

static gboolean
set_box_text (const FbSubject *subject, const char *text, GError **error)
{
  FbBox box = fb_graph_get_box (fb_subject_graph (subject), subject->box_kind, subject->box);

  box.text = text;
  fb_graph_set_box (fb_subject_graph (subject), subject->box_kind, subject->box, &box);
  return TRUE;
}

GtkWidget *
fb_box_sheet_new (FbDocument *document, FbBoxKind kind, guint index)
{
  static const FbAccess access = { get_box_text, set_box_text };
  FbSubject subject = { document, .key = "box", .box_kind = kind, .box = index };
  GtkBox *sheet = fb_sheet_new (kind == FB_BOX_FRAME ? "Frame" : "Note", NULL);

  gtk_box_append (
    sheet, fb_paragraph_new (kind == FB_BOX_FRAME
                               ? "Drag its title to move it with the nodes inside, and its lower "
                                 "right corner to resize it."
                               : "Drag its lower right corner to resize it.",
                             "summary"));
  if (kind == FB_BOX_FRAME)
    fb_sheet_append_entry (sheet, "title", subject, &access, NULL, NULL);
  else
    gtk_box_append (sheet, fb_text_field_new ("text", subject, &access));
  return GTK_WIDGET (sheet);
}
