/* What can be wrong with a node whatever flows into it. */
#include "graph/private.h"
#include "ops/names.h"

#include <string.h>

#define MOST_KEYS_SEARCHED 4
#define MOST_BLOCKS_SEARCHED 128

gboolean
fb_check_id (const char *id, GError **error)
{
  if (!*id)
    return fb_fail (error, FB_ERROR_INVALID, "An id cannot be empty.");
  if (*id == '.')
    return fb_fail (error, FB_ERROR_INVALID, "An id cannot start with a dot.");
  for (const char *at = id; *at; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char_validated (at, -1);
    g_autofree char *shown = NULL;

    if (c == '_' || c == '-' || c == '.' || g_unichar_isalnum (c) || g_unichar_ismark (c))
      continue;
    shown = g_unichar_isgraph (c) ? g_strdup_printf ("\"%.*s\"", g_utf8_skip[(guchar)*at], at)
            : c == ' '            ? g_strdup ("a space")
                                  : g_strdup_printf ("U+%04X", c);
    return fb_fail (error, FB_ERROR_INVALID,
                    "An id is made of letters, digits, \"_\", \"-\" and \".\", and cannot hold %s.",
                    shown);
  }
  return TRUE;
}

void
fb_check_keys (GPtrArray *diagnostics, const char *id, JsonObject *object, const char *const *known)
{
  g_autoptr (GPtrArray) unknown = NULL;
  const char *similar = NULL;

  FB_JSON_EACH_MEMBER (key, value, object) {
    if (g_strv_contains (known, key))
      continue;
    g_autofree char *shown = fb_format_excerpt (key);
    if (!unknown)
      unknown = g_ptr_array_new_with_free_func (g_free);
    if (!similar && unknown->len < MOST_KEYS_SEARCHED)
      similar = fb_similar_name (key, known, -1);
    g_ptr_array_add (unknown, g_strconcat ("\"", shown, "\"", NULL));
  }
  if (!unknown)
    return;

  g_autofree char *list = fb_format_list (NAMES (unknown), "and");
  FbDiagnostic *warning = fb_diagnostic_new (
    FB_SEVERITY_WARNING, id,
    unknown->len == 1 ? "The key %s is unknown. It is kept, and has no effect."
                      : "The keys %s are unknown. They are kept, and have no effect.",
    list);
  if (similar)
    fb_diagnostic_set_fix (warning, "Did you mean \"%s\"?", similar);
  g_ptr_array_add (diagnostics, warning);
}

FbDiagnostic *
fb_node_error (const FbNode *node, const char *format, ...)
{
  FbDiagnostic *error;
  va_list args;

  va_start (args, format);
  error = fb_diagnostic_new_valist (FB_SEVERITY_ERROR, *node->id ? node->id : NULL, format, args);
  va_end (args);
  return error;
}

static FbDiagnostic *
check_id (FbGraph *graph, const Node *node)
{
  JsonNode *written = fb_json_get (node->base.record, "id");
  g_autoptr (GError) problem = NULL;
  FbDiagnostic *error = NULL;

  if (!fb_json_as_string (written, NULL)) {
    g_autofree char *shown = written ? fb_json_excerpt (written) : NULL;

    return shown
             ? fb_node_error (&node->base, "A node's id is %s, but must be text in quotes.", shown)
             : fb_node_error (&node->base, "A node has no \"id\".");
  }
  if (!graph->aliases && !fb_check_id (node->id, &problem)) {
    error = fb_node_error (&node->base, "%s", problem->message);
    fb_diagnostic_set_fix (error, "Put free text in the node's \"label\".");
  } else if (node->is_duplicate) {
    error = fb_node_error (&node->base, "Another node has the id %s too, and wires mean that one.",
                           node->id);
    fb_diagnostic_set_fix (error, "Rename one of them.");
  }
  return error;
}

static FbDiagnostic *
check_op (const FbNode *node)
{
  g_autofree char *shown = NULL, *label = NULL;
  g_autoptr (JsonObject) implied = NULL;
  const FbOp *nearest;
  FbDiagnostic *error;

  if (node->op)
    return NULL;
  if (!*node->op_name)
    return fb_node_error (node, "It has no \"op\", such as \"matmul\".");
  /* An import keeps what it cannot translate as "cudnn.RNG" or the like, and notes why. */
  if (strchr (node->op_name, '.') && node->note && *node->note) {
    error = fb_node_error (node, "%s%s", node->note, g_str_has_suffix (node->note, ".") ? "" : ".");
    fb_diagnostic_set_fix (error, "Replace the node with ops that compute the same.");
    return error;
  }
  shown = fb_format_excerpt (node->op_name);
  nearest = fb_op_suggest (shown, &implied);
  error = fb_node_error (node, "There is no op \"%s\".", shown);
  if (!nearest) {
    fb_diagnostic_set_fix (error, "The op reference lists all that there are.");
    return error;
  }
  label = g_strdup_printf ("Use %s", nearest->name);
  fb_diagnostic_set_fix (error, "Did you mean %s?", nearest->name);
  fb_diagnostic_offer (
    error, label,
    fb_json_object ("node", fb_json_string (node->id), "op", fb_json_string (nearest->name), NULL));
  FB_JSON_EACH_MEMBER (name, value, implied)
    if (!JSON_NODE_HOLDS_NULL (value) && !fb_node_get_attr (node, name))
      fb_diagnostic_offer_attr (error, label, name, json_node_copy (value));
  return error;
}

static FbDiagnostic *
check_block (const FbNode *node)
{
  const char *name = fb_json_as_string (fb_node_get_attr (node, "block"), NULL), *similar;
  GPtrArray *blocks = node->graph->root->blocks;
  g_autoptr (GPtrArray) names = NULL;
  g_autofree char *shown = NULL, *label = NULL;
  FbDiagnostic *error;

  if (node->op != &fb_op_block)
    return NULL;
  names = g_ptr_array_new ();
  for (guint i = 0; i < MIN (blocks->len, MOST_BLOCKS_SEARCHED); i++)
    g_ptr_array_add (names, ((FbGraph *)blocks->pdata[i])->name);
  shown = fb_format_excerpt (name ? name : "");
  error = name ? fb_node_error (node, "The file defines no block \"%s\".", shown)
               : fb_node_error (node, "block needs the attribute block, the name of a definition.");
  error->attr = g_strdup ("block");
  if (!name || !(similar = fb_similar_name (shown, NAMES (names)))) {
    fb_diagnostic_set_fix (error, "Name one under the file's \"blocks\".");
    return error;
  }
  label = g_strdup_printf ("Use %s", similar);
  fb_diagnostic_set_fix (error, "Did you mean %s?", similar);
  fb_diagnostic_offer_attr (error, label, "block", fb_json_string (similar));
  return error;
}

/* NULL if @key is absent, null or @fits. */
static FbDiagnostic *
check_key (const FbNode *node, JsonObject *object, const char *key, gboolean fits,
           const char *wanted)
{
  JsonNode *value = fits ? NULL : fb_json_get (object, key);
  g_autofree char *name = NULL, *shown = NULL;

  if (!value || JSON_NODE_HOLDS_NULL (value))
    return NULL;
  name = fb_format_excerpt (key);
  shown = fb_json_excerpt (value);
  return fb_node_error (node, "\"%s\" is %s, but must be %s.", name, shown, wanted);
}

static FbDiagnostic *
check_form (const FbNode *node)
{
  JsonObject *record = node->record, *inputs = fb_json_get_object (record, "inputs");
  FbDiagnostic *error =
    check_key (node, record, "attrs", node->attrs != NULL, "an object such as {\"axis\": 1}");

  if (!error)
    error = check_key (node, record, "inputs", inputs != NULL,
                       "an object that names each port, such as {\"a\": \"x\", \"b\": \"w\"}");
  if (!error)
    error = check_key (node, record, "bypass",
                       node->bypass || !fb_json_get_bool (record, "bypass", TRUE), "true or false");
  if (inputs && (int)json_object_get_size (inputs) != node->n_wires)
    FB_JSON_EACH_MEMBER (port, source, inputs)
      if (!error)
        error = check_key (node, inputs, port, fb_json_as_string (source, NULL) != NULL,
                           "a node's id in quotes. A number needs a constant node");
  return error;
}

static void
add_warning (GPtrArray *findings, FbDiagnostic *diagnostic)
{
  if (!diagnostic)
    return;
  diagnostic->severity = FB_SEVERITY_WARNING;
  g_ptr_array_add (findings, diagnostic);
}

void
fb_graph_check_node (FbGraph *graph, Node *node)
{
  const FbNode *base = &node->base;
  FbDiagnostic *error = check_id (graph, node);
  GPtrArray *findings = fb_diagnostics_new ();

  if (error || (error = check_op (base)) || (error = check_form (base))
      || (error = check_block (base)) || (error = fb_graph_check_wires (graph, node)))
    g_ptr_array_add (findings, error);
  node->is_malformed = error != NULL;

  add_warning (findings, check_key (base, base->record, "label", base->label != NULL, "text"));
  add_warning (findings, check_key (base, base->record, "note", base->note != NULL, "text"));
  add_warning (findings, check_key (base, base->record, "position", base->has_position,
                                    "two numbers, such as [240, 60]"));
  if (fb_node_is_port (base) && fb_node_get_updated (base))
    add_warning (
      findings,
      fb_node_error (base, "updates has no effect on a block's output, which is no result. Give it "
                           "to an output at the top level, with the input's path."));
  fb_check_keys (findings, base->id, base->record, fb_node_keys);

  /* An attribute written beside "attrs" would leave its default in force. */
  for (const FbAttr *attr = base->op ? base->op->attrs : NULL;
       findings->len > 0 && attr && attr->name; attr++)
    if (fb_json_get (base->record, attr->name)) {
      fb_diagnostic_set_fix (findings->pdata[findings->len - 1],
                             "An attribute such as \"%s\" belongs in \"attrs\".", attr->name);
      break;
    }

  FB_EACH (FbDiagnostic, finding, findings)
    finding->line = base->line;
  g_clear_pointer (&node->findings, g_ptr_array_unref);
  if (findings->len > 0)
    node->findings = findings;
  else
    g_ptr_array_unref (findings);
}
