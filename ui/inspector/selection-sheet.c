/* Several nodes at once: the attributes that they all have, and what can be done to them. */
#include "inspector/sheets.h"
#include "widgets.h"

static gboolean
is_common (GPtrArray *nodes, const FbAttr *attr)
{
  FB_EACH (FbNode, node, nodes) {
    const FbAttr *own = node->op ? fb_attr_find (node->op->attrs, attr->name) : NULL;

    if (!own || own->kind != attr->kind || own->choices != attr->choices)
      return FALSE;
  }
  return attr->kind != FB_ATTR_FILL;
}

/* Of FbAttr. */
static GPtrArray *
list_common (const FbSubject *subject)
{
  GPtrArray *nodes = fb_document_get_selection (subject->document), *common = g_ptr_array_new ();
  const FbOp *op = nodes->len ? ((FbNode *)nodes->pdata[0])->op : NULL;

  for (const FbAttr *attr = op ? op->attrs : NULL; attr && attr->name; attr++)
    if (is_common (nodes, attr))
      g_ptr_array_add (common, (gpointer)attr);
  return common;
}

static char *
describe_attrs (const FbSubject *subject)
{
  g_autoptr (GPtrArray) common = list_common (subject);
  GString *text = g_string_new (NULL);

  FB_EACH (FbAttr, attr, common)
    g_string_append_printf (text, "%p ", (void *)attr);
  return g_string_free (text, FALSE);
}

static void
build_attrs (const FbSubject *subject, GtkBox *box)
{
  g_autoptr (GPtrArray) common = list_common (subject);

  gtk_box_append (box, fb_paragraph_new (common->len ? "A change here goes to all of them."
                                                     : "They have no attribute in common.",
                                         "summary"));
  FB_EACH (FbAttr, attr, common)
    fb_attr_append_control (&(FbSubject){ subject->document, .attr = attr, .several = TRUE }, box);
}

static char *
describe_count (const FbSubject *subject)
{
  return g_strdup_printf ("%u Nodes", fb_document_get_selection (subject->document)->len);
}

static void
build_title (const FbSubject *subject, GtkBox *box)
{
  g_autofree char *title = describe_count (subject);

  gtk_box_append (box, fb_label_new (title, "sheet-title"));
}

GtkWidget *
fb_selection_sheet_new (FbDocument *document)
{
  static const char *const commands[][2] = {
    { "Make a Block", "canvas.group" },
    { "Replace…", "canvas.replace" },
    { "Tidy", "canvas.tidy" },
    { "Put in a Frame", "canvas.frame" },
    { "Inline Weights", "canvas.inline" },
    { "Bypass", "canvas.bypass" },
    { "Duplicate", "canvas.duplicate" },
    { "Delete", "canvas.delete" },
  };
  FbSubject subject = { document, .several = TRUE };
  GtkBox *sheet = GTK_BOX (gtk_box_new (GTK_ORIENTATION_VERTICAL, 5));

  gtk_widget_add_css_class (GTK_WIDGET (sheet), "sheet");
  gtk_box_append (sheet, fb_section_new (subject, describe_count, build_title));
  gtk_box_append (sheet, fb_section_new (subject, describe_attrs, build_attrs));
  gtk_box_append (sheet, fb_command_grid_new (commands, G_N_ELEMENTS (commands)));
  return GTK_WIDGET (sheet);
}
