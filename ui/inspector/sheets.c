#include "inspector/sheets.h"

#include "draw/figure.h"
#include "draw/notation.h"
#include "problems.h"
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

static void
append_title (GtkBox *sheet, const char *title)
{
  gtk_box_append (sheet, fb_label_new (title, "section-title"));
}

static void
append_entry (GtkBox *sheet, const char *name, FbSubject subject, const FbAccess *access,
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

static const FbAccess text_access = { get_text, set_text };

static gboolean
set_id (const FbSubject *subject, const char *text, GError **error)
{
  g_autofree char *id = g_strstrip (g_strdup (text));

  return g_str_equal (id, subject->node->id)
         || fb_graph_rename (fb_subject_graph (subject), subject->node, id, error);
}

static char *
get_bypass (const FbSubject *subject)
{
  return g_strdup (subject->node->bypass ? "true" : "false");
}

static gboolean
set_bypass (const FbSubject *subject, const char *text, GError **error)
{
  fb_graph_set_bypass (fb_subject_graph (subject), subject->node, g_str_equal (text, "true"));
  return TRUE;
}

/* A problem stands under the attribute that it blames, or else under all of them. */
static gboolean
belongs (const FbSubject *subject, const FbDiagnostic *diagnostic)
{
  const FbOp *op = subject->node->op;

  return subject->attr
         == (op && diagnostic->attr ? fb_attr_find (op->attrs, diagnostic->attr) : NULL);
}

static char *
describe_problems (const FbSubject *subject)
{
  GString *text = g_string_new (NULL);

  FB_EACH (FbDiagnostic, diagnostic, subject->node->diagnostics)
    if (belongs (subject, diagnostic))
      fb_problem_describe (diagnostic, text);
  return g_string_free (text, FALSE);
}

static void
build_problems (const FbSubject *subject, GtkBox *box)
{
  FB_EACH (FbDiagnostic, diagnostic, subject->node->diagnostics)
    if (belongs (subject, diagnostic))
      gtk_box_append (box, fb_problem_card_new (subject->document, diagnostic));
}

static int
count_inputs (FbNode *node)
{
  FbFigure figure = { node, .flags = FB_FIGURE_UNFOLDED };

  fb_figure_measure (&figure);
  return figure.n_inputs;
}

static char *
describe_inputs (const FbSubject *subject)
{
  GString *text = g_string_new (NULL);

  /* An instance gains and loses ports. */
  for (const FbPort *port = subject->node->op->inputs; port->name; port++)
    g_string_append_printf (text, "%s ", port->name);
  for (int i = 0; i < subject->node->n_wires; i++)
    g_string_append_printf (text, "%s %s\n", subject->node->wires[i].port,
                            subject->node->wires[i].source);
  return g_string_free (text, FALSE);
}

static void
on_unwire (GtkWidget *button)
{
  const FbSubject *subject = fb_section_get_subject (button);
  g_autofree char *port = g_strdup (g_object_get_data (G_OBJECT (button), "port"));

  fb_graph_disconnect (fb_subject_graph (subject), subject->node, port);
}

static GtkWidget *
input_row_new (const FbNode *node, int slot)
{
  const FbPort *port = &node->op->inputs[node->op->inputs[0].variadic ? 0 : slot];
  const FbWire *wire = fb_node_get_wire (node, slot);
  g_autofree char *name = fb_port_name (node->op->inputs, slot);
  g_autofree char *connect = g_strconcat ("Connect ", name, NULL);
  g_autofree char *disconnect = g_strconcat ("Disconnect ", name, NULL);
  g_autofree char *help = g_strjoin ("\n", name, port->help, NULL);
  GtkWidget *label = wire ? fb_label_new (wire->source, NULL)
                          : fb_label_new (port->optional ? "optional" : "Connect…", "dim-label");
  GtkWidget *content = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6);
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "child", content, "hexpand", TRUE, NULL);
  GtkWidget *row = fb_field_row_new (name, button, help);

  gtk_widget_set_hexpand (label, TRUE);
  gtk_box_append (GTK_BOX (content), label);
  gtk_box_append (GTK_BOX (content), gtk_image_new_from_icon_name ("pan-down-symbolic"));
  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "i", slot);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "canvas.connect-port");
  gtk_widget_add_css_class (button, "source");
  fb_widget_set_label (button, connect);
  if (wire) {
    button = fb_icon_button_new ("window-close-symbolic", disconnect);
    g_object_set_data_full (G_OBJECT (button), "port", g_strdup (wire->port), g_free);
    g_signal_connect (button, "clicked", G_CALLBACK (on_unwire), NULL);
    gtk_box_append (GTK_BOX (row), button);
  }
  return row;
}

static void
build_inputs (const FbSubject *subject, GtkBox *box)
{
  int count = count_inputs (subject->node);

  if (count)
    append_title (box, "Inputs");
  for (int slot = 0; slot < count; slot++)
    gtk_box_append (box, input_row_new (subject->node, slot));
}

static char *
describe_output (const FbNode *node, int slot)
{
  const FbType *type = fb_node_get_type (node, slot);
  g_autofree char *text = type ? fb_type_format (type) : NULL;
  g_autoptr (JsonNode) strides = NULL;
  g_autofree char *list = NULL;

  if (!type || fb_type_has_layout (type, FB_ROW_MAJOR))
    return g_steal_pointer (&text);
  for (FbLayout layout = FB_COL_MAJOR; layout <= FB_CHANNELS_LAST; layout++)
    if (fb_type_has_layout (type, layout))
      return g_strdup_printf ("%s\n%s", text, fb_layout_name (layout));
  strides = fb_json_ints (type->strides, type->rank);
  list = fb_json_format (strides, FB_JSON_LINE);
  return g_strdup_printf ("%s\nstrides %s", text, list);
}

static char *
describe_outputs (const FbSubject *subject)
{
  GString *all = g_string_new (subject->node->state == FB_NODE_WAITING ? "waiting" : NULL);

  for (int slot = 0; slot < MAX (fb_port_count (subject->node->op->outputs), 1); slot++) {
    g_autofree char *text = describe_output (subject->node, slot);

    g_string_append_printf (all, "%s;", text ? text : "");
  }
  return g_string_free (all, FALSE);
}

static void
build_outputs (const FbSubject *subject, GtkBox *box)
{
  const FbPort *ports = subject->node->op->outputs;

  if (subject->node->state == FB_NODE_WAITING) {
    append_title (box, "Outputs");
    gtk_box_append (box, fb_paragraph_new (
                           "Unknown until the error in a node before this one is mended.", "hint"));
  }
  for (int slot = 0; slot < MAX (fb_port_count (ports), 1); slot++) {
    g_autofree char *text = describe_output (subject->node, slot);
    GtkWidget *label = text ? fb_paragraph_new (text, "numeric") : NULL;
    GtkWidget *row;

    if (!label)
      continue;
    if (!gtk_widget_get_first_child (GTK_WIDGET (box)))
      append_title (box, "Outputs");
    gtk_widget_set_hexpand (label, TRUE);
    row =
      fb_field_row_new (ports[slot].name ? ports[slot].name : "result", label, ports[slot].help);
    gtk_widget_set_valign (gtk_widget_get_first_child (row), GTK_ALIGN_START);
    gtk_box_append (box, row);
  }
}

static char *
describe_op (const FbSubject *subject)
{
  return g_strdup_printf ("%s %p", subject->node->op_name, (void *)subject->node->block);
}

static void
append_help (GtkBox *sheet, const FbOp *op)
{
  if (op->formula || op->help)
    append_title (sheet, "Definition");
  if (op->formula)
    gtk_box_append (sheet, fb_paragraph_new (op->formula, "formula"));
  if (op->help)
    gtk_box_append (sheet, fb_paragraph_new (op->help, "hint"));
}

static void
build_node (const FbSubject *subject, GtkBox *box)
{
  static const FbAccess id_access = { get_text, set_id },
                        bypass_access = { get_bypass, set_bypass };
  FbDocument *document = subject->document;
  FbNode *node = subject->node;
  const FbOp *op = node->op;
  JsonObject *block = node->block ? fb_graph_get_header (node->block) : NULL;
  GtkBox *sheet =
    fb_sheet_new (fb_json_get_string (block, "title", op ? op->name : "Unknown Op"), op);

  gtk_box_append (box, GTK_WIDGET (sheet));
  if (op)
    gtk_box_append (sheet,
                    fb_paragraph_new (fb_json_get_string (block, "note", op->summary), "summary"));
  gtk_box_append (sheet, fb_diagram_new (document, node));
  append_entry (sheet, "id", (FbSubject){ document, node, .key = "id" }, &id_access, NULL,
                "What wires, reports and exports call this node");
  for (const FbAttr *attr = op ? op->attrs : NULL; attr && attr->name; attr++) {
    FbSubject part = { document, node, attr };

    fb_attr_append_control (&part, sheet);
    gtk_box_append (sheet, fb_section_new (part, describe_problems, build_problems));
  }
  gtk_box_append (sheet, fb_section_new (*subject, describe_problems, build_problems));
  if (node->block)
    gtk_box_append (sheet, fb_instance_section_new (*subject));
  if (op) {
    gtk_box_append (sheet, fb_section_new (*subject, describe_inputs, build_inputs));
    gtk_box_append (sheet, fb_section_new (*subject, describe_outputs, build_outputs));
    if (!node->block)
      append_help (sheet, op);
  }
  append_title (sheet, "On the Canvas");
  append_entry (sheet, "label", (FbSubject){ document, node, .key = "label" }, &text_access,
                "the id", "Any text, shown in place of the id");
  append_entry (sheet, "note", (FbSubject){ document, node, .key = "note" }, &text_access, NULL,
                "Shown when the pointer rests on the node");
  if (op && op->inputs[0].name && op->outputs[0].name)
    gtk_box_append (
      sheet, fb_field_row_new ("bypass", fb_switch_field_new ("bypass", *subject, &bypass_access),
                               "Hands the input on unchanged"));
}

GtkWidget *
fb_node_sheet_new (FbDocument *document, FbNode *node)
{
  return fb_section_new ((FbSubject){ document, node }, describe_op, build_node);
}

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
  append_title (sheet, "Title");
  gtk_box_append (sheet, fb_entry_field_new ("title", (FbSubject){ document, .key = "title" },
                                             &text_access, NULL));
  append_title (sheet, "Note");
  gtk_box_append (sheet,
                  fb_text_field_new ("note", (FbSubject){ document, .key = "note" }, &text_access));
}

GtkWidget *
fb_graph_sheet_new (FbDocument *document)
{
  static const FbAccess tf32_access = { get_tf32, set_tf32 };
  GtkBox *sheet = fb_sheet_new ("Graph", NULL);

  gtk_box_append (sheet, fb_paragraph_new ("Select a node to edit it.", "summary"));
  append_entry (sheet, "seed", (FbSubject){ document, .key = "seed" }, &text_access, "0",
                "Another seed gives each random input other values");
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
    append_entry (sheet, "title", subject, &access, NULL, NULL);
  else
    gtk_box_append (sheet, fb_text_field_new ("text", subject, &access));
  return GTK_WIDGET (sheet);
}
