/* What the user is looking at: a wire, a group, or a candidate's result. */

#include "run/runner-private.h"

static gboolean
is_output (const FbNode *node)
{
  return node->op && g_str_equal (node->op->name, "output");
}

static char *
name_port (const FbNode *node, const char *port)
{
  if (is_output (node) || !node->op)
    return g_strdup (node->id);
  return port ? g_strconcat (node->id, ":", port, NULL) : fb_node_format_port (node, 0);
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
  const FbNode *node = fb_graph_find (fb_document_get_graph (self->document), id);

  if (!node)
    return;
  self->probe_is_chosen = TRUE;
  set_probe (self, name_port (node, port));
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
  if (!self->probe)
    return NULL;

  g_autofree char *id = g_strndup (self->probe, strcspn (self->probe, ":"));
  return fb_graph_find (fb_document_get_graph (self->document), id);
}

void
fb_runner_check_probe (FbRunner *self)
{
  if (self->probe_is_chosen && fb_runner_get_probed_node (self)) {
    set_probe (self, g_strdup (self->probe));
    return;
  }

  g_autoptr (GPtrArray) outputs = fb_graph_list_outputs (fb_document_get_graph (self->document));
  self->probe_is_chosen = FALSE;
  set_probe (self, outputs->len > 0 ? name_port (outputs->pdata[0], NULL) : NULL);
}

void
fb_runner_follow_selection (FbRunner *self)
{
  g_auto (GStrv) ids = fb_document_dup_selection (self->document);
  const FbNode *node =
    ids[0] && !ids[1] ? fb_graph_find (fb_document_get_graph (self->document), ids[0]) : NULL;

  if (node && node->op && (is_output (node) || g_str_equal (node->op->name, "input"))) {
    self->probe_is_chosen = TRUE;
    set_probe (self, name_port (node, NULL));
  }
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
