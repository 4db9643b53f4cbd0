/* Paths and flat names. */
#include "graph/private.h"

#include <inttypes.h>
#include <string.h>

char *
fb_path_flatten (const char *path)
{
  return g_strdelimit (g_strdup (path), "/", '.');
}

void
fb_prefix_append (GString *prefix, const FbNode *node, const Typing *typing, guint index)
{
  g_string_append_c (g_string_append (prefix, node->id), '/');
  if (typing->repeats)
    g_string_append_printf (prefix, "%" PRId64 "/", typing->first + index);
}

FbNode *
fb_graph_find_start (FbGraph *graph, const char *text, gsize length)
{
  g_autofree char *id = text[length] ? g_strndup (text, length) : NULL;

  return fb_graph_find (graph, id ? id : text);
}

gboolean
fb_node_has_own_id (const FbNode *node)
{
  if (NODE (node)->shadows)
    FB_EACH (FbNode, other, node->graph->nodes)
      if (other != node && g_str_equal (other->id, node->id))
        return FALSE;
  return fb_check_id (node->id, NULL);
}

FbGraph *
fb_path_enter (const FbNode *node, const char **path)
{
  JsonNode *repeat = node && node->block ? fb_node_get_attr (node, "repeat") : NULL;

  if (!node || !node->block || **path != '/')
    return NULL;
  if (repeat && !JSON_NODE_HOLDS_NULL (repeat))
    *path += 1 + strspn (*path + 1, "0123456789");
  return *(*path)++ == '/' ? node->block : NULL;
}

FbNode *
fb_graph_find_path (FbGraph *graph, const char *path)
{
  while (graph) {
    gsize length = strcspn (path, graph->aliases ? ":" : "/:");
    FbNode *node = fb_graph_find_start (graph, path, length);

    path += length;
    if (*path != '/')
      return node;
    graph = fb_path_enter (node, &path);
  }
  return NULL;
}

Body *
fb_typing_find_pass (const Typing *typing, const char **path, char separator)
{
  const char *at = *path;
  gsize digits = strspn (at, "0123456789");
  gint64 index;

  if (!typing->passes || !typing->repeats)
    return typing->passes ? typing->passes->pdata[0] : NULL;
  if (digits == 0 || (digits > 1 && *at == '0') || at[digits] != separator)
    return NULL;
  index = g_ascii_strtoll (at, NULL, 10) - typing->first;
  if (index < 0 || index >= typing->passes->len)
    return NULL;
  *path += digits + 1;
  return typing->passes->pdata[index];
}

static gboolean
refuse_entry (const Spot *spot, GError **error)
{
  const FbNode *node = &spot->node->base;
  const Typing *typing = spot->typing;

  if (!fb_node_is_instance (node))
    return fb_fail (error, FB_ERROR_INVALID, "%s is no block, so no path leads into it.", node->id);
  if (!typing->passes)
    return fb_fail (error, FB_ERROR_INVALID, "%s %s, so no path leads into it.", node->id,
                    node->bypass ? "is bypassed" : "has an error");
  return fb_fail (error, FB_ERROR_INVALID,
                  "%s has the passes %" PRId64 " to %" PRId64 ", and a path names one of them and "
                  "then a node, as in %s/%" PRId64 "/ID.",
                  node->id, typing->first, typing->first + typing->passes->len - 1, node->id,
                  typing->first);
}

static gboolean
refuse_id (const Spot *spot, FbGraph *block, const char *at, GError **error)
{
  g_autofree char *id = error ? g_strndup (at, strcspn (at, "/:")) : NULL;
  g_autofree char *shown = id ? fb_format_excerpt (id) : NULL;
  const char *similar = id ? fb_graph_suggest_id (block, id, NULL) : NULL;

  if (id && g_ascii_isdigit (*id) && !spot->typing->repeats)
    return fb_fail (error, FB_ERROR_INVALID, "%s is not repeated, so its paths have no number.",
                    spot->node->id);
  return id
         && fb_fail (error, FB_ERROR_INVALID, "The block %s has no node \"%s\".%s%s%s", block->name,
                     shown, similar ? " Did you mean " : "", similar ? similar : "",
                     similar ? "?" : "");
}

gboolean
fb_spot_descend (Spot *spot, const char *inner, GError **error)
{
  for (;; inner++) {
    const Body *body = fb_typing_find_pass (spot->typing, &inner, '/');
    gsize length = strcspn (inner, "/:");
    Node *node = body ? NODE (fb_graph_find_start (body->block, inner, length)) : NULL;

    if (!node)
      return body ? refuse_id (spot, body->block, inner, error) : refuse_entry (spot, error);
    *spot = (Spot){ node, fb_typing_of (body, node), body };
    inner += length;
    if (*inner != '/')
      return TRUE;
  }
}

static FbPlace
place_at (FbGraph *graph, const Spot *spot, const char *path)
{
  return (FbPlace){ path, &spot->node->base, spot->typing->state,
                    spot->body ? spot->body->dims : graph->root->dims, spot->typing };
}

gboolean
fb_graph_locate (FbGraph *graph, const char *path, FbPlace *place, GError **error)
{
  int slot;
  Node *start = NODE (fb_graph_resolve (graph, path, &slot));
  const char *inner = fb_graph_split_path (graph, path);
  Spot spot = { start, start ? start->typing : NULL, graph->shown };

  if (!start) {
    g_autofree char *id = g_strndup (path, strcspn (path, inner ? "/" : ":"));
    const char *similar = fb_graph_suggest_id (graph, id, NULL);

    fb_fail (error, FB_ERROR_INVALID, "There is no node \"%s\".%s%s%s", id,
             similar ? " Did you mean " : "", similar ? similar : "", similar ? "?" : "");
    return FALSE;
  }
  if (inner && !fb_spot_descend (&spot, inner, error))
    return FALSE;
  *place = place_at (graph, &spot, path);
  return TRUE;
}

const FbType *
fb_place_get_type (const FbPlace *place, int slot)
{
  const FbOperand *operand = fb_typing_get (place->typing, slot);

  return operand ? &operand->type : NULL;
}

typedef struct {
  FbGraph *graph;
  GString *path;
  FbPlaceFunc func;
  gpointer data;
} Walk;

static void
visit (const Walk *walk, Node *node, const Body *body)
{
  Spot spot = { node, fb_typing_of (body, node), body };
  GPtrArray *passes = spot.typing->passes;
  gsize length = walk->path->len;
  FbPlace place = place_at (walk->graph, &spot, g_string_append (walk->path, node->id)->str);

  walk->func (&place, walk->data);
  for (guint i = 0; passes && i < passes->len; i++) {
    const Body *pass = passes->pdata[i];

    fb_prefix_append (g_string_truncate (walk->path, length), &node->base, spot.typing, i);
    FB_EACH (Node, inner, pass->block->order)
      visit (walk, inner, pass);
  }
  g_string_truncate (walk->path, length);
}

void
fb_graph_walk (FbGraph *graph, FbPlaceFunc func, gpointer data)
{
  g_autoptr (GString) path = g_string_new (NULL);

  FB_EACH (Node, node, fb_graph_get_order (graph))
    visit (&(Walk){ graph, path, func, data }, node, graph->shown);
}

static char *find_flat (FbGraph *graph, const Body *body, const char *name);

/* The path of what has the flat name @name and lies in the instance whose id ends at @dot. */
static char *
find_flat_within (FbGraph *graph, const Body *body, const char *name, const char *dot)
{
  Node *node = NODE (fb_graph_find_start (graph, name, dot - name));
  const Typing *typing = node ? fb_typing_of (body, node) : NULL;
  const char *rest = dot + 1;
  const Body *pass = typing ? fb_typing_find_pass (typing, &rest, '.') : NULL;
  g_autofree char *inner = pass ? find_flat (pass->block, pass, rest) : NULL;

  if (!inner)
    return NULL;
  if (!typing->repeats)
    return g_strconcat (node->id, "/", inner, NULL);
  return g_strdup_printf ("%s/%.*s/%s", node->id, (int)(rest - dot - 2), dot + 1, inner);
}

static char *
find_flat (FbGraph *graph, const Body *body, const char *name)
{
  char *path = fb_graph_find (graph, name) ? g_strdup (name) : NULL;

  for (const char *dot = strchr (name, '.'); dot && !path; dot = strchr (dot + 1, '.'))
    path = find_flat_within (graph, body, name, dot);
  return path;
}

char *
fb_graph_find_flat_name (FbGraph *graph, const char *name)
{
  return find_flat (graph, graph->shown, name);
}

typedef struct {
  FbGraph *graph;
  const Body *body;
  const Node *node;
  FbDiagnostic *error;
} Clash;

static void
check_place (const FbPlace *place, gpointer data)
{
  Clash *clash = data;
  g_autofree char *name = clash->error ? NULL : fb_path_flatten (place->path);
  const char *id = clash->node->id;

  for (const char *dot = strchr (id, '.'); dot && !clash->error; dot = strchr (dot + 1, '.')) {
    g_autofree char *other = find_flat_within (clash->graph, clash->body, name, name + (dot - id));

    if (!other)
      continue;
    clash->error = fb_diagnostic_new (FB_SEVERITY_ERROR, place->path,
                                      "Its flat name, %s, is also that of %s.", name, other);
    clash->error->line = place->node->line;
    fb_diagnostic_set_fix (clash->error, "Rename one of them.");
  }
}

/* Two paths give one flat name only where one id is an instance's id, a dot and more. */
void
fb_graph_find_clashes (FbGraph *graph, const Body *body, GPtrArray *diagnostics)
{
  FB_EACH (Node, node, graph->extensions) {
    g_autoptr (GString) path = g_string_new (NULL);
    Clash clash = { graph, body, node };

    visit (&(Walk){ graph, path, check_place, &clash }, node, body);
    if (clash.error)
      g_ptr_array_add (diagnostics, clash.error);
  }
}
