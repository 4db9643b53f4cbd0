#include "run/gradients.h"

#include "graph/gradients.h"
#include "run/runner-private.h"

static gboolean
is_float (const FbType *type)
{
  return type && fb_dtype_is_float (type->dtype);
}

/* A loss is one number, so those come first. */
static void
add_outputs (GPtrArray *losses, FbGraph *graph)
{
  g_autoptr (GPtrArray) outputs = fb_graph_list_outputs (graph);

  for (int wants_scalar = 1; wants_scalar >= 0; wants_scalar--)
    FB_EACH (FbNode, node, outputs) {
      const FbType *type = fb_node_get_type (node, 0);

      if (is_float (type) && (fb_type_count (type) == 1) == wants_scalar)
        g_ptr_array_add (losses, g_strdup (node->id));
    }
}

GPtrArray *
fb_runner_get_losses (FbRunner *self)
{
  FbGraph *graph = fb_document_get_graph (self->document);

  if (self->losses)
    return self->losses;
  self->losses = fb_graph_list_losses (graph);
  self->has_own_losses = self->losses->len > 0;
  if (!self->has_own_losses)
    add_outputs (self->losses, graph);
  return self->losses;
}

const char *
fb_runner_get_loss (FbRunner *self)
{
  GPtrArray *losses = fb_runner_get_losses (self);
  guint chosen = 0;

  if (self->loss)
    g_ptr_array_find_with_equal_func (losses, self->loss, g_str_equal, &chosen);
  return chosen < losses->len ? losses->pdata[chosen] : NULL;
}

gboolean
fb_runner_probe_has_gradient (FbRunner *self)
{
  FbGraph *graph = fb_document_get_graph (self->document);
  FbPlace place;
  int slot = 0;

  return self->probe && !self->inspected && fb_graph_find_port (graph, self->probe, &slot, NULL)
         && fb_graph_locate (graph, self->probe, &place, NULL)
         && is_float (fb_place_get_type (&place, slot));
}

const char *
fb_runner_get_probed_loss (FbRunner *self)
{
  return self->shows_gradient && fb_runner_probe_has_gradient (self) ? fb_runner_get_loss (self)
                                                                     : NULL;
}

const char *
fb_runner_get_added_loss (FbRunner *self)
{
  const char *loss = self->runs_backward ? fb_runner_get_loss (self) : NULL;

  return self->has_own_losses ? NULL : loss;
}

static void
on_gradient (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;

  self->shows_gradient = g_variant_get_boolean (state);
  g_simple_action_set_state (action, state);
  if (self->shows_gradient && !fb_runner_get_loss (self))
    fb_document_notice (self->document, "A gradient needs an output of floats, and there is none");
  g_signal_emit_by_name (self, "probe-changed");
}

static void
on_backward (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;

  self->runs_backward = g_variant_get_boolean (state);
  g_simple_action_set_state (action, state);
  if (self->runs_backward && !fb_runner_get_added_loss (self))
    fb_document_notice (self->document, "%s",
                        self->has_own_losses
                          ? "This graph has its own backward pass, in its grad nodes"
                          : "A backward pass needs an output of floats, and there is none");
  fb_runner_invalidate (self);
}

static void
on_loss (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;

  g_free (self->loss);
  self->loss = g_variant_dup_string (state, NULL);
  g_simple_action_set_state (action, state);
  if (fb_runner_get_added_loss (self))
    fb_runner_invalidate (self);
  fb_runner_announce_analysis (self);
  g_signal_emit_by_name (self, "probe-changed");
}

void
fb_runner_init_gradients (FbRunner *self)
{
  static const GActionEntry entries[] = {
    { "gradient", NULL, NULL, "false", on_gradient },
    { "backward", NULL, NULL, "false", on_backward },
    { "loss", NULL, "s", "''", on_loss },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
