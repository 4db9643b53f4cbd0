/* Infers a definition for one signature: its arguments, its instance's dimensions and, only if it
 * depends on them, the number of the pass and the path. */
#include "graph/private.h"

#include <string.h>

/* Of errors, and again of the rest. */
#define MOST_DIAGNOSTICS 100

Body *
fb_body_ref (Body *body)
{
  return g_rc_box_acquire (body);
}

static void
body_clear (Body *body)
{
  if (body->cache) {
    g_hash_table_remove (body->cache, body->signature);
    g_hash_table_unref (body->cache);
  }
  g_bytes_unref (body->signature);
  for (guint i = 0; i < body->n_typings; i++)
    fb_typing_clear (&body->typings[i]);
  g_free (body->typings);
  g_ptr_array_unref (body->diagnostics);
  fb_dims_free (body->dims);
}

void
fb_body_unref (Body *body)
{
  g_rc_box_release_full (body, (GDestroyNotify)body_clear);
}

static void
append_operand (GString *key, const FbOperand *operand)
{
  const FbType *type = &operand->type;
  gint64 head[] = { type->rank, type->dtype, operand->scalar };

  g_string_append_len (key, (const char *)head, sizeof head);
  g_string_append_len (key, (const char *)&operand->real, sizeof operand->real);
  g_string_append_len (key, (const char *)type->shape, type->rank * (gssize)sizeof (gint64));
  g_string_append_len (key, (const char *)type->strides, type->rank * (gssize)sizeof (gint64));
}

static GBytes *
make_signature (const FbGraph *block, const FbDims *given, const Scope *inner)
{
  GString *key = g_string_new (NULL);

  for (int slot = 0; block->op.inputs[slot].name; slot++)
    append_operand (key, &inner->arguments[slot]);
  if (block->traits.reads_pass)
    g_string_append_len (key, (const char *)&inner->pass, sizeof inner->pass);
  if (block->traits.reads_path)
    g_string_append_c (g_string_append (key, inner->is_generic ? "" : inner->prefix), '\0');
  for (const char *const *name = fb_dims_names (given); *name; name++) {
    FbFraction value;

    fb_dims_get (given, *name, &value);
    g_string_append_len (key, *name, (gssize)strlen (*name) + 1);
    g_string_append_len (key, (const char *)&value, sizeof value);
  }
  return g_string_free_to_bytes (key);
}

/* FALSE, with an error among the body's diagnostics, if one of the definition's has no value. */
static gboolean
read_dims (Body *body, const FbDims *given, gint64 pass)
{
  JsonObject *declared = fb_json_get_object (body->block->header, "dims");
  FbDims *dims = body->dims = fb_dims_new_within (body->block->root->dims);
  FbFraction value;

  if (pass >= 0 && !fb_dims_get (dims, FB_PASS, NULL))
    fb_dims_set (dims, FB_PASS, (FbFraction){ pass, 1 });
  FB_JSON_EACH_MEMBER (name, written, declared)
    fb_dims_hide (dims, name);
  for (const char *const *name = fb_dims_names (given); *name; name++) {
    fb_dims_get (given, *name, &value);
    fb_dims_set (dims, *name, value);
  }
  fb_dims_resolve (dims, declared);

  FB_JSON_EACH_MEMBER (name, written, declared) {
    g_autoptr (GError) error = NULL;

    if (fb_dims_get (dims, name, NULL) || fb_expr_read_fraction (written, dims, &value, &error))
      continue;
    g_ptr_array_add (body->diagnostics,
                     fb_diagnostic_new (FB_SEVERITY_ERROR, NULL,
                                        "The dimension %s of the block %s has no value: %s", name,
                                        body->block->name, error->message));
    return FALSE;
  }
  return TRUE;
}

/* The fixes of a diagnostic, with their nodes under @prefix. */
static JsonArray *
lift_fixes (JsonArray *fixes, const char *prefix)
{
  JsonArray *lifted = json_array_new ();

  FB_JSON_EACH_OBJECT (fix, fixes) {
    JsonObject *copy = fb_record_with (fix, "edits", NULL);

    FB_JSON_EACH_OBJECT (edit, fb_json_get_array (fix, "edits")) {
      char *path = g_strconcat (prefix, fb_json_get_string (edit, "node", ""), NULL);

      fb_json_push (
        copy, "edits",
        fb_json_from_object (fb_record_with (edit, "node", fb_json_take_string (path))));
    }
    json_array_add_object_element (lifted, copy);
  }
  return lifted;
}

static gboolean
has_room (GPtrArray *list, const FbDiagnostic *diagnostic)
{
  return list->len < (diagnostic->severity == FB_SEVERITY_ERROR ? 2 : 1) * MOST_DIAGNOSTICS;
}

void
fb_diagnostics_lift (GPtrArray *to, GPtrArray *from, const char *id, const char *prefix,
                     GHashTable *seen)
{
  for (guint i = 0; from && i < from->len; i++) {
    const FbDiagnostic *inner = from->pdata[i];
    FbDiagnostic *outer;

    if (!has_room (to, inner)
        || (seen && !g_hash_table_add (seen, g_strconcat (inner->message, inner->node, NULL))))
      continue;
    outer = fb_diagnostic_new (inner->severity, inner->node ? NULL : id, "%s", inner->message);
    if (inner->node)
      outer->node = g_strconcat (prefix, inner->node, NULL);
    outer->attr = g_strdup (inner->attr);
    outer->port = g_strdup (inner->port);
    outer->fix = g_strdup (inner->fix);
    outer->line = inner->line;
    outer->fixes = inner->fixes ? lift_fixes (inner->fixes, prefix) : NULL;
    g_ptr_array_add (to, outer);
  }
}

static void
infer_nodes (Body *body, Scope *inner)
{
  FB_EACH (Node, node, body->block->order) {
    Typing *typing = &body->typings[node->serial];

    fb_scope_infer (inner, node, typing);
    if (fb_size_is_over (*inner->tally))
      return;
    fb_size_add (&body->size, typing->size, 1);
    body->parameters += MIN (typing->parameters, G_MAXINT64 - body->parameters);
    fb_diagnostics_lift (body->diagnostics, node->findings, NULL, "", NULL);
    fb_diagnostics_lift (body->diagnostics, typing->diagnostics, NULL, "", NULL);
  }
  fb_graph_find_clashes (body->block, body, body->diagnostics);
}

/* Takes @signature. */
static Body *
body_new (FbGraph *block, GBytes *signature, const FbDims *given, Scope *inner)
{
  Body *body = g_rc_box_new0 (Body);

  body->block = block;
  body->signature = signature;
  body->diagnostics = fb_diagnostics_new ();
  body->n_typings = block->owned->len;
  body->typings = g_new (Typing, body->n_typings);
  for (guint i = 0; i < body->n_typings; i++)
    body->typings[i] = (Typing){ FB_NODE_WAITING };
  body->size = block->own_size;
  fb_size_add (inner->tally, body->size, 1);
  if (!read_dims (body, given, inner->pass))
    return body;

  inner->graph = block;
  inner->body = body;
  inner->dims = body->dims;
  infer_nodes (body, inner);
  return body;
}

Body *
fb_body_get (FbGraph *block, const FbDims *given, Scope *inner)
{
  g_autoptr (GBytes) signature = make_signature (block, given, inner);
  Body *body = g_hash_table_lookup (block->bodies, signature);

  if (body)
    fb_size_add (inner->tally, fb_body_ref (body)->size, 1);
  else
    body = body_new (block, g_steal_pointer (&signature), given, inner);
  if (fb_size_is_over (*inner->tally)) {
    fb_body_unref (body);
    return NULL;
  }
  if (!body->cache) {
    body->cache = g_hash_table_ref (block->bodies);
    g_hash_table_insert (body->cache, body->signature, body);
  }
  return body;
}
