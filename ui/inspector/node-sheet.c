/* The sheet of one node: its attributes, problems, ports and help. */
#include "draw/figure.h"
#include "inspector/sheets.h"
#include "problems.h"
#include "widgets.h"

static char *
get_id (const FbSubject *subject)
{
  return g_strdup (subject->node->id);
}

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
    fb_sheet_append_title (box, "Inputs");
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
    fb_sheet_append_title (box, "Outputs");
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
      fb_sheet_append_title (box, "Outputs");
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
    fb_sheet_append_title (sheet, "Definition");
  if (op->formula)
    gtk_box_append (sheet, fb_paragraph_new (op->formula, "formula"));
  if (op->help)
    gtk_box_append (sheet, fb_paragraph_new (op->help, "hint"));
}

static void
build_node (const FbSubject *subject, GtkBox *box)
{
  static const FbAccess id_access = { get_id, set_id }, bypass_access = { get_bypass, set_bypass };
  FbDocument *document = subject->document;
  FbNode *node = subject->node;
  const FbOp *op = node->op;
  JsonObject *block = node->block ? fb_graph_get_header (node->block) : NULL;
  GtkBox *sheet = fb_sheet_new (fb_json_get_string (block, "title",
                                                    block ? fb_block_get_name (node->block)
                                                    : op  ? op->name
                                                          : "Unknown Op"),
                                op);

  gtk_box_append (box, GTK_WIDGET (sheet));
  if (op)
    gtk_box_append (sheet,
                    fb_paragraph_new (fb_json_get_string (block, "note", op->summary), "summary"));
  gtk_box_append (sheet, fb_diagram_new (document, node));
  fb_sheet_append_entry (sheet, "id", (FbSubject){ document, node, .key = "id" }, &id_access, NULL,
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
  fb_sheet_append_title (sheet, "On the Canvas");
  fb_sheet_append_entry (sheet, "label", (FbSubject){ document, node, .key = "label" },
                         &fb_text_access, "the id", "Any text, shown in place of the id");
  fb_sheet_append_entry (sheet, "note", (FbSubject){ document, node, .key = "note" },
                         &fb_text_access, NULL, "Shown when the pointer rests on the node");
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
