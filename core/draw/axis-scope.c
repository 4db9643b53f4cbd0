#include "draw/axis-scope.h"

#include "draw/notation.h"
#include "graph/block.h"

#define MAX_TEXT 48
/* A definition's dimensions may be written in terms of each other. */
#define MAX_ROUNDS 3

static gboolean
locate (const FbAxisNames *scope, const FbNode *node, FbPlace *place)
{
  g_autofree char *path = g_strconcat (scope->prefix, node->id, NULL);

  return fb_graph_locate (scope->top->graph, path, place, NULL);
}

const FbType *
fb_scope_get_type (const FbAxisNames *scope, const FbNode *node, int slot)
{
  FbPlace place;

  if (!node || slot < 0)
    return NULL;
  if (!scope->prefix)
    return fb_node_get_type (node, slot);
  return locate (scope, node, &place) ? fb_place_get_type (&place, slot) : NULL;
}

const FbDims *
fb_scope_get_dims (const FbAxisNames *scope, const FbNode *node)
{
  FbPlace place;

  return scope->prefix && locate (scope, node, &place) ? place.dims
                                                       : fb_graph_get_dims (scope->graph);
}

typedef struct {
  JsonObject *dims, *except;
  char *text; /* the last that was looked up */
} Meanings;

static const char *
look_up (const char *name, gpointer data)
{
  Meanings *meanings = data;
  JsonNode *value =
    fb_json_get (meanings->except, name) ? NULL : fb_json_get (meanings->dims, name);

  g_free (meanings->text);
  meanings->text = value ? fb_notation_format (FB_ATTR_WHOLE, value) : NULL;
  return meanings->text;
}

/* Takes @text. */
static char *
substitute (char *text, JsonObject *dims, JsonObject *except)
{
  Meanings meanings = { dims, except };
  char *changed = fb_expr_substitute (text, look_up, &meanings);

  g_free (meanings.text);
  if (!changed)
    return text;
  g_free (text);
  return changed;
}

const char *
fb_scope_translate (const FbAxisNames *scope, const char *expression, gint64 extent)
{
  g_autofree char *text = g_strdup (expression);
  FbFraction value;

  for (; text && scope->prefix && strlen (text) <= MAX_TEXT; scope = scope->outer) {
    JsonObject *given = fb_json_as_object (fb_node_get_attr (scope->instance, "dims"));
    JsonObject *own = fb_json_get_object (fb_graph_get_header (scope->graph), "dims");

    for (int round = 0; round < MAX_ROUNDS; round++)
      text = substitute (text, own, given);
    text = substitute (text, given, NULL);
  }
  /* What has no name left in it is the number itself. */
  if (!text || strlen (text) > (fb_dims_check_name (text, NULL) ? MAX_TEXT : FB_MAX_AXIS_NAME)
      || fb_expr_evaluate (text, NULL, &value, NULL)
      || !fb_expr_evaluate (text, fb_graph_get_dims (scope->graph), &value, NULL))
    return NULL;
  return value.num == extent && value.den == 1 ? g_intern_string (text) : NULL;
}

const FbNode *
fb_scope_find_instance (FbGraph *graph)
{
  g_autofree char *path = g_strdup (fb_graph_get_prefix (graph));

  /* The prefix ends in the instance, or in the number of its pass. */
  for (char *slash; (slash = strrchr (path, '/'));) {
    const FbNode *found;

    *slash = '\0';
    found = fb_graph_find_path (fb_graph_get_root (graph), path);
    if (found && found->block == graph)
      return found;
  }
  return NULL;
}
