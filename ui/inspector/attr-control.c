#include "chooser.h"
#include "document/tensor-input.h"
#include "draw/notation.h"
#include "inspector/sheets.h"
#include "tensor/file.h"
#include "widgets.h"

static JsonObject *
fill_of (const FbSubject *subject)
{
  return fb_json_as_object (fb_node_get_attr (subject->node, "fill"));
}

static JsonNode *
value_of (const FbSubject *subject)
{
  return subject->in_fill ? fb_json_get (fill_of (subject), subject->attr->name)
                          : fb_node_get_attr (subject->node, subject->attr->name);
}

/* What leaving the attribute out means. */
static char *
describe_unset (const FbAttr *attr)
{
  g_autoptr (JsonNode) fallback = attr->fallback ? fb_json_parse (attr->fallback, -1, NULL) : NULL;

  if (fallback)
    return fb_notation_format (attr->kind, fallback);
  return g_strdup (attr->unset ? attr->unset : attr->required ? "required" : "");
}

static char *
get_attr (const FbSubject *subject)
{
  const FbAttr *attr = subject->attr;
  JsonNode *value = value_of (subject);
  const char *text = fb_json_as_string (value, NULL);
  FbDtype dtype;

  if (!value && attr->fallback && (attr->kind == FB_ATTR_FLAG || attr->kind == FB_ATTR_CHOICE))
    return describe_unset (attr);
  if (attr->kind == FB_ATTR_DTYPE && text && fb_dtype_parse (text, &dtype))
    return g_strdup (fb_dtype_name (dtype));
  if (attr->kind == FB_ATTR_CHOICE && text)
    return g_ascii_strdown (text, -1);
  return fb_notation_format (attr->kind, value);
}

static gboolean
set_attr (const FbSubject *subject, const char *text, GError **error)
{
  JsonNode *value = fb_notation_parse (subject->attr->kind, text);
  JsonObject *fill;

  if (!subject->in_fill) {
    fb_graph_set_attr (fb_subject_graph (subject), subject->node, subject->attr->name, value);
    return TRUE;
  }
  fill = fb_json_copy (fill_of (subject));
  fb_json_set (fill, subject->attr->name, value);
  fb_graph_set_attr (fb_subject_graph (subject), subject->node, "fill", fb_json_from_object (fill));
  return TRUE;
}

/* What a control shows for nodes that disagree. */
#define MIXED "(mixed)"

static char *
get_common (const FbSubject *subject)
{
  g_autofree char *common = NULL;

  FB_EACH (FbNode, node, fb_document_get_selection (subject->document)) {
    g_autofree char *own = get_attr (&(FbSubject){ subject->document, node, subject->attr });

    if (common && !g_str_equal (common, own))
      return g_strdup (MIXED);
    if (!common)
      common = g_steal_pointer (&own);
  }
  return common ? g_steal_pointer (&common) : g_strdup ("");
}

static gboolean
set_common (const FbSubject *subject, const char *text, GError **error)
{
  FB_EACH (FbNode, node, fb_document_get_selection (subject->document))
    if (!g_str_equal (text, MIXED))
      set_attr (&(FbSubject){ subject->document, node, subject->attr }, text, error);
  return TRUE;
}

static const FbAccess *
access_for (const FbSubject *subject)
{
  static const FbAccess one = { get_attr, set_attr }, several = { get_common, set_common };

  return subject->several ? &several : &one;
}

/* A default that is one of the choices needs no entry of its own. A dtype's never is for certain,
 * since a file may give it. */
static GtkWidget *
choice_new (const FbSubject *subject, const char *const *choices)
{
  const FbAttr *attr = subject->attr;
  const char *unset = attr->required ? (subject->several || value_of (subject) ? NULL : "Choose…")
                      : attr->fallback && attr->kind == FB_ATTR_CHOICE ? NULL
                                                                       : "automatic";

  return fb_choice_field_new (attr->name, *subject, access_for (subject), choices, unset);
}

static GtkWidget *
dtype_choice_new (const FbSubject *subject)
{
  const char *names[FB_N_DTYPES + 1] = { NULL };

  for (int dtype = 0; dtype < FB_N_DTYPES; dtype++)
    names[dtype] = fb_dtype_name (dtype);
  return choice_new (subject, names);
}

static void
on_file_chosen (gpointer button, const char *path)
{
  const FbSubject *subject = gtk_widget_get_root (button) ? fb_section_get_subject (button) : NULL;

  if (subject)
    fb_input_set_file (fb_subject_graph (subject), subject->node, path, NULL);
}

static void
on_browse (GtkWidget *button)
{
  static const char *const patterns[] = { "*.npy",  "*.npz", "*.safetensors", "*.png", "*.jpg",
                                          "*.jpeg", NULL };

  fb_choose_file ((FbFileQuestion){ "Load a Tensor", NULL, "Tensors", patterns }, on_file_chosen,
                  button);
}

static GtkWidget *
with_browse_button (GtkWidget *control)
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 4);
  GtkWidget *button = fb_icon_button_new ("document-open-symbolic", "Load from a File");

  g_signal_connect (button, "clicked", G_CALLBACK (on_browse), NULL);
  gtk_box_append (GTK_BOX (box), control);
  gtk_box_append (GTK_BOX (box), button);
  return box;
}

static gboolean
set_key (const FbSubject *subject, const char *text, GError **error)
{
  g_autofree char *path = fb_input_get_file (fb_subject_graph (subject), subject->node);

  if (!*text)
    return set_attr (subject, text, error);
  fb_input_set_file (fb_subject_graph (subject), subject->node, path, text);
  return TRUE;
}

static char *
describe_file (const FbSubject *subject)
{
  char *path = fb_input_get_file (fb_subject_graph (subject), subject->node);

  return path ? path : g_strdup ("");
}

/* Only an archive has keys. */
static void
build_key (const FbSubject *subject, GtkBox *box)
{
  static const FbAccess access = { get_attr, set_key };
  g_autofree char *path = describe_file (subject);
  g_autoptr (GPtrArray) entries = *path ? fb_tensor_file_list (path, NULL) : NULL;
  g_autoptr (GPtrArray) keys = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  if (entries)
    FB_EACH (FbTensorEntry, entry, entries)
      if (entry->key)
        g_ptr_array_add (keys, entry->key);
  if (keys->len || value_of (subject))
    gtk_box_append (box,
                    fb_field_row_new ("key",
                                      fb_choice_field_new ("key", *subject, &access,
                                                           (const char **)keys->pdata, "unset"),
                                      subject->attr->help));
}

static char *
get_kind (const FbSubject *subject)
{
  return g_ascii_strdown (fb_json_get_string (fill_of (subject), "kind", ""), -1);
}

static gboolean
set_kind (const FbSubject *subject, const char *text, GError **error)
{
  fb_graph_set_attr (
    fb_subject_graph (subject), subject->node, "fill",
    *text ? fb_json_from_object (fb_json_object ("kind", fb_json_string (text), NULL)) : NULL);
  return TRUE;
}

static void
build_fill_keys (const FbSubject *subject, GtkBox *box)
{
  g_autofree char *kind = get_kind (subject);

  for (const FbFillForm *form = fb_fill_forms; form->name; form++)
    for (const FbAttr *key = form->keys; g_str_equal (form->name, kind) && key->name; key++) {
      FbSubject part = { subject->document, subject->node, key, .in_fill = TRUE };

      if (g_str_equal (key->name, "key"))
        gtk_box_append (box, fb_section_new (part, describe_file, build_key));
      else
        fb_attr_append_control (&part, box);
    }
}

static void
append_fill (const FbSubject *subject, GtkBox *box)
{
  static const FbAccess access = { get_kind, set_kind };
  g_autoptr (GPtrArray) kinds = g_ptr_array_new_null_terminated (1, NULL, TRUE);
  GtkWidget *control;

  for (const FbFillForm *form = fb_fill_forms; form->name; form++)
    g_ptr_array_add (kinds, (gpointer)form->name);
  control = fb_choice_field_new ("fill", *subject, &access, (const char **)kinds->pdata, "random");
  gtk_box_append (box,
                  fb_field_row_new ("fill", with_browse_button (control), subject->attr->help));
  gtk_box_append (box, fb_section_new (*subject, get_kind, build_fill_keys));
}

/* A notation of its own is better shown than what leaving the attribute out means. */
static const char *
describe_example (const FbAttr *attr, const char *unset)
{
  return attr->kind == FB_ATTR_SLICES  ? "..., 0:N/2"
         : attr->kind == FB_ATTR_DIMS  ? "name = size, …"
         : attr->kind == FB_ATTR_PORTS ? "argument = output"
                                       : unset;
}

void
fb_attr_append_control (const FbSubject *subject, GtkBox *box)
{
  const FbAttr *attr = subject->attr;
  g_autofree char *unset = describe_unset (attr);
  g_autofree char *help =
    g_strconcat (attr->help ? attr->help : attr->name,
                 *unset && !attr->required ? "\nIf not set: " : NULL, unset, NULL);
  GtkWidget *control;

  if (subject->node && subject->node->block && g_str_equal (attr->name, "block")) {
    gtk_box_append (box, fb_field_row_new (attr->name, fb_definition_choice_new (subject), help));
    return;
  }
  switch (attr->kind) {
  case FB_ATTR_FILL:
    append_fill (subject, box);
    return;
  case FB_ATTR_FLAG:
    control = fb_switch_field_new (attr->name, *subject, access_for (subject));
    break;
  case FB_ATTR_CHOICE:
    control = choice_new (subject, attr->choices);
    break;
  case FB_ATTR_DTYPE:
    control = dtype_choice_new (subject);
    break;
  default:
    control = fb_entry_field_new (attr->name, *subject, access_for (subject),
                                  describe_example (attr, unset));
  }
  gtk_box_append (box, fb_field_row_new (attr->name, control, help));
}
