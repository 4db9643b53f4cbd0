#include "background.h"
#include "document/arrange.h"
#include "document/document-private.h"

G_DEFINE_FINAL_TYPE (FbDocument, fb_document, G_TYPE_OBJECT)

enum { PROP_FILE = 1, PROP_NAME, PROP_MODIFIED };

void
fb_document_update_modified (FbDocument *self)
{
  if (self->modified == fb_graph_is_modified (self->graph))
    return;
  self->modified = !self->modified;
  g_object_notify (G_OBJECT (self), "modified");
}

/* Returns whether anything that was selected is gone. */
static gboolean
prune_selection (FbDocument *self)
{
  guint before = self->selection->len, kept = 0;

  FB_EACH (FbNode, node, self->selection)
    if (node->removed)
      g_hash_table_remove (self->selected, node);
    else
      self->selection->pdata[kept++] = node;
  g_ptr_array_set_size (self->selection, kept);
  if (self->has_box && self->box >= fb_graph_count_boxes (self->shown, self->box_kind)) {
    self->has_box = FALSE;
    return TRUE;
  }
  return kept < before;
}

void
fb_document_announce (FbDocument *self, const FbChange *change, FbDocumentChange what)
{
  const FbChange *outer = self->change;
  gboolean pruned = prune_selection (self);

  self->change = change;
  g_signal_emit_by_name (self, "changed", what);
  self->change = outer;
  if (pruned)
    g_signal_emit_by_name (self, "selection-changed");
}

/* The root hears of every edit. A definition that is shown tells its own part apart from this. */
static void
on_graph_changed (FbDocument *self, const FbChange *change)
{
  g_autoptr (GPtrArray) none = g_ptr_array_new ();
  FbChange elsewhere = { change->flags & (FB_CHANGE_RESULTS | FB_CHANGE_BLOCKS), none, none, none,
                         none };

  self->n_changes++;
  fb_document_announce (self, self->shown == self->graph ? change : &elsewhere,
                        FB_DOCUMENT_LOOKS
                          | (change->flags & FB_CHANGE_RESULTS ? FB_DOCUMENT_RESULTS : 0));
  fb_document_follow_trail (self);
  fb_document_update_modified (self);
}

static void
adopt_graph (FbDocument *self, FbGraph *graph)
{
  self->graph = self->shown = graph;
  g_signal_connect_object (graph, "changed", G_CALLBACK (on_graph_changed), self,
                           G_CONNECT_SWAPPED);
}

FbDocument *
fb_document_new_for_graph (FbGraph *graph, const char *name)
{
  FbDocument *self = g_object_new (FB_TYPE_DOCUMENT, NULL);

  self->name = g_strdup (name);
  fb_arrange_all_unplaced (graph);
  fb_graph_clear_history (graph);
  adopt_graph (self, graph);
  return self;
}

FbDocument *
fb_document_new (void)
{
  return fb_document_new_for_graph (fb_graph_new (), "Untitled");
}

/* Takes @graph. Nearly all of the work of freeing one is in its records. */
static void
drop_graph (FbGraph *graph)
{
  GPtrArray *records = g_ptr_array_new_with_free_func ((GDestroyNotify)json_object_unref);

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    g_ptr_array_add (records, json_object_ref (node->record));
  g_object_unref (graph);
  fb_free_gradually (records);
}

void
fb_document_replace_graph (FbDocument *self, FbGraph *graph)
{
  g_auto (GStrv) ids = fb_document_dup_selection (self);
  g_autofree char *prefix = g_strdup (self->prefix);
  FbGraph *old = self->graph;

  fb_document_leave (self, 0);
  fb_document_select_nodes (self, NULL, 0);
  g_signal_handlers_disconnect_by_data (old, self);
  adopt_graph (self, graph);
  g_signal_emit_by_name (self, "changed",
                         FB_DOCUMENT_LOOKS | FB_DOCUMENT_RESULTS | FB_DOCUMENT_REPLACED);
  fb_document_go_to (self, prefix);
  fb_document_select (self, (const char *const *)ids);
  fb_document_update_modified (self);
  drop_graph (old);
}

FbGraph *
fb_document_get_graph (FbDocument *self)
{
  return self->graph;
}

const FbChange *
fb_document_get_change (FbDocument *self)
{
  return self->change;
}

GFile *
fb_document_get_file (FbDocument *self)
{
  return self->file;
}

const char *
fb_document_get_name (FbDocument *self)
{
  return self->name;
}

gboolean
fb_document_get_modified (FbDocument *self)
{
  return self->modified;
}

gboolean
fb_document_is_selected (FbDocument *self, const char *id)
{
  return g_hash_table_contains (self->selected, fb_document_find (self, id));
}

GStrv
fb_document_dup_selection (FbDocument *self)
{
  g_autoptr (GStrvBuilder) ids = g_strv_builder_new ();

  FB_EACH (FbNode, node, self->selection) {
    g_autofree char *path = fb_document_path_of (self, node);

    g_strv_builder_add (ids, path);
  }
  return g_strv_builder_end (ids);
}

GPtrArray *
fb_document_get_selection (FbDocument *self)
{
  return self->selection;
}

FbNode *
fb_document_get_active (FbDocument *self)
{
  return self->selection->len == 1 ? self->selection->pdata[0] : NULL;
}

void
fb_document_select_nodes (FbDocument *self, FbNode *const *nodes, guint n_nodes)
{
  g_autoptr (GPtrArray) old = self->selection;

  self->selection = g_ptr_array_sized_new (n_nodes);
  g_hash_table_remove_all (self->selected);
  for (guint i = 0; i < n_nodes; i++)
    if (nodes[i] && !nodes[i]->removed && g_hash_table_add (self->selected, nodes[i]))
      g_ptr_array_add (self->selection, nodes[i]);
  if (!self->has_box && old->len == self->selection->len
      && (!old->len
          || memcmp (old->pdata, self->selection->pdata, old->len * sizeof (gpointer)) == 0))
    return;
  self->has_box = FALSE;
  g_signal_emit_by_name (self, "selection-changed");
}

void
fb_document_select (FbDocument *self, const char *const *ids)
{
  g_autoptr (GPtrArray) nodes = g_ptr_array_new ();

  for (; ids && *ids; ids++)
    g_ptr_array_add (nodes, fb_document_find (self, *ids));
  fb_document_select_nodes (self, (FbNode **)nodes->pdata, nodes->len);
}

void
fb_document_select_box (FbDocument *self, FbBoxKind kind, guint index)
{
  g_ptr_array_set_size (self->selection, 0);
  g_hash_table_remove_all (self->selected);
  self->has_box = TRUE;
  self->box_kind = kind;
  self->box = index;
  g_signal_emit_by_name (self, "selection-changed");
}

gboolean
fb_document_get_box (FbDocument *self, FbBoxKind *kind, guint *index)
{
  *kind = self->box_kind;
  *index = self->box;
  return self->has_box;
}

void
fb_document_reveal (FbDocument *self, const char *id)
{
  fb_document_go_to (self, id);
  fb_document_select (self, (const char *[]){ id, NULL });
  g_signal_emit_by_name (self, "reveal", id);
}

void
fb_document_notice (FbDocument *self, const char *format, ...)
{
  g_autofree char *message = NULL;
  va_list args;

  va_start (args, format);
  message = g_strdup_vprintf (format, args);
  va_end (args);
  g_signal_emit_by_name (self, "notice", message);
}

static void
fb_document_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  FbDocument *self = FB_DOCUMENT (object);

  if (id == PROP_FILE)
    g_value_set_object (value, self->file);
  else if (id == PROP_NAME)
    g_value_set_string (value, self->name);
  else
    g_value_set_boolean (value, self->modified);
}

static void
fb_document_finalize (GObject *object)
{
  FbDocument *self = FB_DOCUMENT (object);

  g_clear_pointer (&self->watch, fb_watch_free);
  drop_graph (self->graph);
  g_clear_object (&self->file);
  g_free (self->name);
  g_free (self->prefix);
  g_array_unref (self->trail);
  g_ptr_array_unref (self->selection);
  g_hash_table_unref (self->selected);
  G_OBJECT_CLASS (fb_document_parent_class)->finalize (object);
}

static void
add_signal (const char *name, GType argument)
{
  g_signal_new (name, FB_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE,
                argument != G_TYPE_NONE, argument);
}

static void
fb_document_class_init (FbDocumentClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->get_property = fb_document_get_property;
  object_class->finalize = fb_document_finalize;
  g_object_class_install_property (
    object_class, PROP_FILE,
    g_param_spec_object ("file", NULL, NULL, G_TYPE_FILE, G_PARAM_READABLE));
  g_object_class_install_property (
    object_class, PROP_NAME, g_param_spec_string ("name", NULL, NULL, NULL, G_PARAM_READABLE));
  g_object_class_install_property (
    object_class, PROP_MODIFIED,
    g_param_spec_boolean ("modified", NULL, NULL, FALSE, G_PARAM_READABLE));
  add_signal ("changed", G_TYPE_UINT);
  add_signal ("navigated", G_TYPE_NONE);
  add_signal ("selection-changed", G_TYPE_NONE);
  add_signal ("reveal", G_TYPE_STRING);
  add_signal ("notice", G_TYPE_STRING);
  add_signal ("conflict", G_TYPE_NONE);
}

static void
fb_document_init (FbDocument *self)
{
  self->trail = g_array_new (FALSE, FALSE, sizeof (FbCrumb));
  self->prefix = g_strdup ("");
  self->selection = g_ptr_array_new ();
  self->selected = g_hash_table_new (NULL, NULL);
}
