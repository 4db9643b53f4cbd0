/* Which block is shown, and which pass of it. */
#include "document/document-private.h"

FbGraph *
fb_document_get_shown (FbDocument *self)
{
  return self->shown;
}

GArray *
fb_document_get_trail (FbDocument *self)
{
  return self->trail;
}

char *
fb_document_path_of (FbDocument *self, const FbNode *node)
{
  return g_strconcat (self->prefix, node->id, NULL);
}

FbNode *
fb_document_find (FbDocument *self, const char *path)
{
  const char *rest = g_str_has_prefix (path, self->prefix) ? path + strlen (self->prefix) : NULL;
  g_autofree char *id = rest ? g_strndup (rest, strcspn (rest, "/:")) : NULL;

  return id ? fb_graph_find (self->shown, id) : NULL;
}

/* An instance with an error has no passes, but keeps its number for when that is mended. */
static void
fit_pass (FbDocument *self, FbCrumb *crumb, const char *path)
{
  gint64 first, count;
  FbPlace place;

  if (!fb_node_get_attr (crumb->instance, "repeat"))
    crumb->pass = -1;
  else if (fb_graph_locate (self->graph, path, &place, NULL)
           && fb_place_get_passes (&place, &first, &count))
    crumb->pass = CLAMP (crumb->pass, first, first + count - 1);
  else
    crumb->pass = MAX (crumb->pass, 0);
}

/* Whether each argument has a type in that pass of the instance at @path. */
static gboolean
is_reached (FbDocument *self, const FbCrumb *crumb, const char *path, gint64 pass)
{
  for (const FbWire *wire = crumb->instance->wires;
       wire < crumb->instance->wires + crumb->instance->n_wires; wire++) {
    g_autofree char *argument = wire->slot < 0
                                  ? NULL
                                  : g_strdup_printf ("%s/%" G_GINT64_FORMAT "/%s", path, pass,
                                                     crumb->instance->op->inputs[wire->slot].name);
    FbPlace place;

    if (argument && fb_graph_locate (self->graph, argument, &place, NULL)
        && !fb_place_get_type (&place, 0))
      return FALSE;
  }
  return TRUE;
}

/* An edit changes every pass, and its error shows in the first alone: all later ones wait. So that
 * one is shown until the error is mended. */
static void
find_failing_pass (FbDocument *self, FbCrumb *crumb, const char *path)
{
  gint64 reached, count, unreached = crumb->pass;
  FbPlace place;

  if (crumb->pass < 0 || !fb_graph_locate (self->graph, path, &place, NULL)
      || !fb_place_get_passes (&place, &reached, &count)
      || is_reached (self, crumb, path, crumb->pass) || !is_reached (self, crumb, path, reached))
    return;
  while (unreached - reached > 1) {
    gint64 middle = (reached + unreached) / 2;

    *(is_reached (self, crumb, path, middle) ? &reached : &unreached) = middle;
  }
  crumb->ahead = crumb->pass - reached;
  crumb->pass = reached;
}

/* Returns the graph that the trail leads to, and writes the path there. */
static FbGraph *
walk (FbDocument *self, GString *prefix, gboolean edited)
{
  FbGraph *graph = self->graph;

  for (guint i = 0; i < self->trail->len; i++) {
    FbCrumb *crumb = &g_array_index (self->trail, FbCrumb, i);

    if (crumb->instance->removed || crumb->instance->graph != graph || !crumb->instance->block) {
      g_array_set_size (self->trail, i);
      break;
    }
    g_string_append (prefix, crumb->instance->id);
    if (edited) {
      crumb->pass += crumb->ahead;
      crumb->ahead = 0;
    }
    fit_pass (self, crumb, prefix->str);
    if (edited)
      find_failing_pass (self, crumb, prefix->str);
    if (crumb->pass >= 0)
      g_string_append_printf (prefix, "/%" G_GINT64_FORMAT, crumb->pass);
    g_string_append_c (prefix, '/');
    graph = crumb->instance->block;
  }
  return graph;
}

static void
on_shown_changed (FbDocument *self, const FbChange *change)
{
  fb_document_announce (self, change, FB_DOCUMENT_LOOKS);
}

static void
switch_to (FbDocument *self, FbGraph *graph)
{
  if (self->shown != self->graph)
    g_signal_handlers_disconnect_by_func (self->shown, on_shown_changed, self);
  self->shown = graph;
  if (graph != self->graph)
    g_signal_connect_object (graph, "changed", G_CALLBACK (on_shown_changed), self,
                             G_CONNECT_SWAPPED);
  g_ptr_array_set_size (self->selection, 0);
  g_hash_table_remove_all (self->selected);
  self->has_box = FALSE;
  fb_document_announce (self, NULL, FB_DOCUMENT_LOOKS);
  g_signal_emit_by_name (self, "selection-changed");
}

static void
follow (FbDocument *self, gboolean edited)
{
  g_autoptr (GString) prefix = g_string_new (NULL);
  FbGraph *graph = walk (self, prefix, edited);
  gboolean moved = graph != self->shown || !g_str_equal (prefix->str, self->prefix);

  g_free (self->prefix);
  self->prefix = g_strdup (prefix->str);
  if (!g_str_equal (fb_graph_get_prefix (graph), prefix->str))
    fb_graph_show (self->graph, prefix->str);
  if (graph != self->shown)
    switch_to (self, graph);
  if (moved)
    g_signal_emit_by_name (self, "navigated");
}

void
fb_document_follow_trail (FbDocument *self)
{
  follow (self, TRUE);
}

void
fb_document_enter (FbDocument *self, FbNode *instance)
{
  FbCrumb crumb = { instance, -1 };

  if (self->trail->len >= FB_MAX_LEVELS)
    return;
  g_array_append_val (self->trail, crumb);
  follow (self, FALSE);
}

void
fb_document_leave (FbDocument *self, guint depth)
{
  FbNode *instance;

  if (depth >= self->trail->len)
    return;
  instance = g_array_index (self->trail, FbCrumb, depth).instance;
  g_array_set_size (self->trail, depth);
  follow (self, FALSE);
  fb_document_select_nodes (self, &instance, 1);
}

void
fb_document_set_pass (FbDocument *self, guint index, gint64 pass)
{
  g_array_index (self->trail, FbCrumb, index).pass = pass;
  g_array_index (self->trail, FbCrumb, index).ahead = 0;
  follow (self, FALSE);
}

void
fb_document_go_to (FbDocument *self, const char *path)
{
  g_auto (GStrv) steps = g_strsplit (path, "/", 2 * FB_MAX_LEVELS + 1);
  FbGraph *graph = self->graph;

  g_array_set_size (self->trail, 0);
  for (char **step = steps; *step && step[1]; step++) {
    FbCrumb crumb = { fb_graph_find (graph, *step), -1 };

    if (!crumb.instance || !crumb.instance->block)
      break;
    if (fb_node_get_attr (crumb.instance, "repeat"))
      crumb.pass = g_ascii_strtoll (*++step, NULL, 10);
    g_array_append_val (self->trail, crumb);
    graph = crumb.instance->block;
  }
  follow (self, FALSE);
}
