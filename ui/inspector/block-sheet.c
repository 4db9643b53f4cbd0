/* What the inspector shows of a block: from inside it, and beside an instance's attributes. */
#include "base/text.h"
#include "inspector/sheets.h"
#include "widgets.h"

static char *
get_definition (const FbSubject *subject)
{
  return g_strdup (fb_json_as_string (fb_node_get_attr (subject->node, "block"), ""));
}

static gboolean
set_definition (const FbSubject *subject, const char *text, GError **error)
{
  fb_graph_set_attr (subject->node->graph, subject->node, "block", fb_json_string (text));
  return TRUE;
}

GtkWidget *
fb_definition_choice_new (const FbSubject *subject)
{
  static const FbAccess access = { get_definition, set_definition };
  g_autoptr (GPtrArray) names = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  FB_EACH (FbGraph, block, fb_graph_get_blocks (subject->node->graph))
    if (block != subject->node->graph)
      g_ptr_array_add (names, (gpointer)fb_block_get_name (block));
  return fb_choice_field_new ("block", *subject, &access, (const char **)names->pdata, NULL);
}

static char *
describe_sharing (const FbSubject *subject)
{
  FbGraph *block = subject->node ? subject->node->block : fb_subject_graph (subject);
  gboolean exists = block && fb_block_get_name (block);
  g_autoptr (GPtrArray) instances = exists ? fb_block_list_instances (block) : g_ptr_array_new ();
  gint64 passes = exists ? fb_block_count_passes (block) : 0;
  g_autofree char *count = fb_format_count (passes);

  if (instances->len > 1)
    return g_strdup_printf (
      "%u instances share this block, which runs %s times in all. An edit inside changes them all.",
      instances->len, count);
  if (passes > 1)
    return g_strdup_printf ("This block runs %s times. An edit inside changes every pass.", count);
  return g_strdup ("No other instance shares this block.");
}

static void
build_sharing (const FbSubject *subject, GtkBox *box)
{
  g_autofree char *text = describe_sharing (subject);

  gtk_box_append (box, fb_paragraph_new (text, "hint"));
}

GtkWidget *
fb_instance_section_new (FbSubject subject)
{
  static const char *const commands[][2] = {
    { "Enter", "canvas.enter" },
    { "Unfold", "canvas.unfold" },
    { "Make Unique", "canvas.make-unique" },
    { "Dissolve", "canvas.ungroup" },
  };
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 2);

  gtk_box_append (GTK_BOX (box), fb_command_grid_new (commands, G_N_ELEMENTS (commands)));
  gtk_box_append (GTK_BOX (box), fb_section_new (subject, describe_sharing, build_sharing));
  return box;
}

static char *
get_name (const FbSubject *subject)
{
  const char *name = fb_block_get_name (subject->graph);

  return g_strdup (name ? name : "");
}

static gboolean
set_name (const FbSubject *subject, const char *text, GError **error)
{
  g_autofree char *old = get_name (subject), *name = g_strstrip (g_strdup (text));

  return g_str_equal (old, name) || fb_block_rename (subject->graph, name, error);
}

GtkWidget *
fb_block_sheet_new (FbDocument *document)
{
  static const FbAccess name_access = { get_name, set_name };
  static const char *const commands[][2] = { { "Leave", "canvas.leave" },
                                             { "Add to Library", "canvas.add-to-library" } };
  FbSubject subject = { document, .graph = fb_document_get_shown (document) };
  GtkBox *sheet = fb_sheet_new ("Block", &fb_op_block);

  gtk_box_append (sheet, fb_section_new (subject, describe_sharing, build_sharing));
  gtk_box_append (sheet, fb_field_row_new ("name",
                                           fb_entry_field_new ("name", subject, &name_access, NULL),
                                           "What its instances and exports call it"));
  gtk_box_append (sheet, fb_command_grid_new (commands, G_N_ELEMENTS (commands)));
  fb_sheet_append_texts (sheet, document);
  return GTK_WIDGET (sheet);
}
