/* What the user is looking at: a wire, a group, or a candidate's result. */

#include "run/runner-private.h"

static gboolean
is_output (const FbNode *node)
{
  return node->op && g_str_equal (node->op->name, "output");
}

/* @path is that of @node. */
static char *
name_port (const char *path, const FbNode *node, const char *port)
{
  if (!node->op || !node->op->outputs->name)
    return g_strdup (path);
  return g_strconcat (path, ":", port ? port : node->op->outputs->name, NULL);
}

/* Takes @wire. */
static void
set_probe (FbRunner *self, char *wire)
{
  gboolean changed = self->inspected || g_strcmp0 (wire, self->probe) != 0;

  g_clear_pointer (&self->inspected, g_free);
  g_free (self->probe);
  self->probe = wire;
  if (changed)
    g_signal_emit_by_name (self, "probe-changed");
}

void
fb_runner_probe (FbRunner *self, const char *id, const char *port)
{
  const FbNode *node = fb_graph_find_path (fb_document_get_graph (self->document), id);

  if (!node)
    return;
  self->probe_is_chosen = TRUE;
  set_probe (self, name_port (id, node, port));
  g_signal_emit_by_name (self, "show-page", "tensor");
}

const char *
fb_runner_get_probe (FbRunner *self)
{
  return self->probe;
}

FbNode *
fb_runner_get_probed_node (FbRunner *self)
{
  return self->probe ? fb_graph_find_path (fb_document_get_graph (self->document), self->probe)
                     : NULL;
}

void
fb_runner_check_probe (FbRunner *self)
{
  FbPlace place;

  if (self->probe_is_chosen
      && fb_graph_locate (fb_document_get_graph (self->document), self->probe, &place, NULL)) {
    set_probe (self, g_strdup (self->probe));
    return;
  }

  g_autoptr (GPtrArray) outputs = fb_graph_list_outputs (fb_document_get_graph (self->document));
  self->probe_is_chosen = FALSE;
  const FbNode *first = outputs->len > 0 ? outputs->pdata[0] : NULL;
  set_probe (self, first ? name_port (first->id, first, NULL) : NULL);
}

void
fb_runner_follow_selection (FbRunner *self)
{
  const FbNode *node = fb_document_get_active (self->document);
  g_autofree char *path = node ? fb_document_path_of (self->document, node) : NULL;

  if (node && (is_output (node) || node->op == &fb_op_input || node->op == &fb_op_argument)) {
    self->probe_is_chosen = TRUE;
    set_probe (self, name_port (path, node, NULL));
  }
}

void
fb_runner_follow_pass (FbRunner *self)
{
  const FbNode *node = self->probe_is_chosen ? fb_runner_get_probed_node (self) : NULL;
  GArray *trail = fb_document_get_trail (self->document);

  for (FB_IN (FbCrumb, crumb, trail))
    if (node && crumb->instance->block == node->graph)
      set_probe (self, g_strconcat (fb_graph_get_prefix (node->graph), node->id,
                                    strchr (self->probe, ':'), NULL));
}

void
fb_runner_inspect (FbRunner *self, const char *group, const char *candidate)
{
  g_free (self->inspected_group);
  g_free (self->inspected);
  self->inspected_group = g_strdup (group);
  self->inspected = g_strdup (candidate);
  g_signal_emit_by_name (self, "probe-changed");
  g_signal_emit_by_name (self, "show-page", "tensor");
}

const char *
fb_runner_get_inspected (FbRunner *self, const char **group)
{
  if (group)
    *group = self->inspected_group;
  return self->inspected;
}

int
fb_runner_get_selected_group (FbRunner *self)
{
  return self->selected_group;
}

void
fb_runner_select_group (FbRunner *self, int index)
{
  self->selected_group = index >= 0 && index < (int)self->groups->len ? index : -1;
  g_signal_emit_by_name (self, "group-selected");
  if (self->selected_group >= 0)
    g_signal_emit_by_name (self, "show-page", "timings");
}
