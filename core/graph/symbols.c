/* Rewrites the expressions of a pass so that they mean the same outside it. A dimension of the
 * block becomes its expression, not its value, so that the graph's dimensions still scale it. */
#include "graph/private.h"

#include <inttypes.h>

/* Past these an expression gives way to its value: nested ones could double at each level. */
#define LONGEST_TEXT 120
#define DEEPEST_CHAIN 32

static const char *look_up (const char *name, gpointer data);

/* Keeps @written, as it reads in @where, as the text of @name. */
static const char *
define (Symbols *self, const char *name, JsonNode *written, Symbols *where)
{
  g_autofree char *own = fb_json_as_string (written, NULL)
                           ? g_strdup (fb_json_as_string (written, NULL))
                           : fb_json_format (written, FB_JSON_LINE);
  char *text = NULL;
  FbFraction value;

  if (where->depth++ < DEEPEST_CHAIN && !(text = fb_expr_substitute (own, look_up, where)))
    text = g_steal_pointer (&own);
  where->depth--;
  if (!text || strlen (text) > LONGEST_TEXT || fb_expr_evaluate (text, NULL, &value, NULL)) {
    g_free (text);
    text = fb_dims_get (self->values, name, &value) ? fb_fraction_format (value) : g_strdup (name);
  }
  g_hash_table_insert (self->texts, g_strdup (name), text);
  return text;
}

static const char *
look_up (const char *name, gpointer data)
{
  Symbols *self = data;
  const char *text = self->texts ? g_hash_table_lookup (self->texts, name) : NULL;
  FbFraction value;

  if (text)
    return text;
  if (fb_json_get (self->declared, name))
    return define (self, name, fb_json_get (self->declared, name), self);
  if (!fb_dims_get (self->root->dims, name, &value))
    return *self->pass && g_str_equal (name, FB_PASS) ? self->pass : NULL;
  if (!self->hidden || !g_hash_table_contains (self->hidden, name))
    return NULL;
  g_hash_table_insert (self->texts, g_strdup (name), fb_fraction_format (value));
  return g_hash_table_lookup (self->texts, name);
}

void
fb_symbols_enter (Symbols *self, Symbols *caller, const FbNode *node, const Typing *typing,
                  guint index)
{
  const Body *body = typing->passes->pdata[index];
  gboolean lends_pass = typing->repeats && !*caller->pass && !caller->has_outer_pass;

  *self = (Symbols){ .root = caller->root,
                     .texts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
                     .declared = fb_json_get_object (body->block->header, "dims"),
                     .values = body->dims };
  if (typing->repeats)
    g_snprintf (self->pass, sizeof self->pass, "%" PRId64, typing->first + index);
  else
    g_strlcpy (self->pass, caller->pass, sizeof self->pass);
  if (lends_pass)
    g_strlcpy (caller->pass, self->pass, sizeof caller->pass);
  FB_JSON_EACH_MEMBER (name, value, fb_json_as_object (fb_node_get_attr (node, "dims")))
    define (self, name, value, caller);
  if (lends_pass)
    *caller->pass = '\0';
}

void
fb_symbols_clear (Symbols *self)
{
  g_clear_pointer (&self->texts, g_hash_table_unref);
}

static char *
substitute (const char *text, gpointer data)
{
  return fb_expr_substitute (text, look_up, data);
}

JsonObject *
fb_symbols_copy_record (Symbols *self, const FbNode *node, const char *prefix)
{
  JsonObject *record = fb_json_copy (node->record);
  JsonObject *attrs = fb_input_get_attrs (node, prefix);
  JsonObject *mapped =
    node->op ? fb_attrs_map (attrs ? attrs : node->attrs, node->op->attrs, substitute, self) : NULL;

  if (attrs)
    fb_json_set (record, "attrs", fb_json_from_object (attrs));
  if (mapped)
    fb_json_set (record, "attrs", fb_json_from_object (mapped));
  return record;
}
