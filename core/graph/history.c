#include "graph/private.h"

static void
clear_swap (Swap *swap)
{
  g_clear_pointer (&swap->before, json_object_unref);
  g_clear_pointer (&swap->after, json_object_unref);
}

static Step *
step_new (const char *label, const char *merge_key)
{
  Step *step = g_new (Step, 1);

  step->label = g_strdup (label ? label : "Edit");
  step->merge_key = g_strdup (merge_key);
  step->swaps = g_array_new (FALSE, FALSE, sizeof (Swap));
  g_array_set_clear_func (step->swaps, (GDestroyNotify)clear_swap);
  return step;
}

void
fb_step_free (Step *step)
{
  g_free (step->label);
  g_free (step->merge_key);
  g_array_unref (step->swaps);
  g_free (step);
}

/* Moves @swaps into @step, which keeps each node's first record and its last. */
static void
fold (Step *step, GArray *swaps)
{
  g_autoptr (GHashTable) places = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < step->swaps->len; i++)
    g_hash_table_insert (places, g_array_index (step->swaps, Swap, i).node,
                         GUINT_TO_POINTER (i + 1));
  for (guint i = 0; i < swaps->len; i++) {
    Swap *swap = &g_array_index (swaps, Swap, i);
    guint place = GPOINTER_TO_UINT (g_hash_table_lookup (places, swap->node));

    if (place) {
      Swap *earlier = &g_array_index (step->swaps, Swap, place - 1);

      g_clear_pointer (&earlier->after, json_object_unref);
      earlier->after = g_steal_pointer (&swap->after);
    } else {
      g_array_append_val (step->swaps, *swap);
      g_hash_table_insert (places, swap->node, GUINT_TO_POINTER (step->swaps->len));
      *swap = (Swap){ 0 };
    }
  }
}

static void
drop_steps (FbGraph *graph, guint first, guint count)
{
  for (guint i = first; i < first + count; i++)
    graph->n_swaps -= ((Step *)graph->steps->pdata[i])->swaps->len;
  g_ptr_array_remove_range (graph->steps, first, count);
}

static void
forget_oldest (FbGraph *graph)
{
  while (graph->n_swaps > FB_MAX_HISTORY && graph->n_done > 1) {
    /* Wires may still point into the records that go. */
    fb_graph_link (graph);
    drop_steps (graph, 0, 1);
    graph->n_done--;
    graph->saved_at = MAX (graph->saved_at - 1, -1);
  }
}

static void
commit (FbGraph *graph, const Step *open)
{
  Step *last = graph->n_done > 0 ? graph->steps->pdata[graph->n_done - 1] : NULL;

  if (graph->saved_at > (int)graph->n_done)
    graph->saved_at = -1;
  drop_steps (graph, graph->n_done, graph->steps->len - graph->n_done);
  if (!last || graph->is_sealed || !open->merge_key
      || g_strcmp0 (open->merge_key, last->merge_key) != 0) {
    last = step_new (open->label, open->merge_key);
    g_ptr_array_add (graph->steps, last);
    graph->n_done++;
  }
  graph->n_swaps -= last->swaps->len;
  fold (last, open->swaps);
  graph->n_swaps += last->swaps->len;
  graph->is_sealed = FALSE;
  forget_oldest (graph);
}

void
fb_graph_begin (FbGraph *graph, const char *label, const char *merge_key)
{
  if (graph->n_open++ == 0)
    graph->open = step_new (label, merge_key);
}

void
fb_graph_end (FbGraph *graph)
{
  g_return_if_fail (graph->n_open > 0);

  if (--graph->n_open > 0)
    return;
  if (graph->open->swaps->len > 0)
    commit (graph, graph->open);
  g_clear_pointer (&graph->open, fb_step_free);
  fb_graph_settle (graph);
}

void
fb_graph_seal (FbGraph *graph)
{
  graph->is_sealed = TRUE;
}

void
fb_graph_swap (FbGraph *graph, Node *node, JsonObject *record, const char *label)
{
  JsonObject *before = !node ? graph->header : node->base.removed ? NULL : node->base.record;
  Swap swap = { node, before ? json_object_ref (before) : NULL, record };

  fb_graph_begin (graph, label, NULL);
  g_array_append_val (graph->open->swaps, swap);
  fb_graph_install (graph, node, record);
  fb_graph_end (graph);
}

static void
revert (FbGraph *graph, GArray *swaps, guint count)
{
  for (guint i = swaps->len; i > count; i--) {
    Swap *swap = &g_array_index (swaps, Swap, i - 1);

    fb_graph_install (graph, swap->node, swap->before);
  }
}

void
fb_graph_roll_back (FbGraph *graph, guint count)
{
  revert (graph, graph->open->swaps, count);
  fb_graph_link (graph); /* while the records that old wires point into still live */
  g_array_set_size (graph->open->swaps, count);
}

gboolean
fb_graph_undo (FbGraph *graph)
{
  if (graph->n_open > 0 || graph->n_done == 0)
    return FALSE;
  revert (graph, ((Step *)graph->steps->pdata[--graph->n_done])->swaps, 0);
  fb_graph_seal (graph);
  fb_graph_settle (graph);
  return TRUE;
}

gboolean
fb_graph_redo (FbGraph *graph)
{
  GArray *swaps;

  if (graph->n_open > 0 || graph->n_done == graph->steps->len)
    return FALSE;
  swaps = ((Step *)graph->steps->pdata[graph->n_done++])->swaps;
  for (guint i = 0; i < swaps->len; i++)
    fb_graph_install (graph, g_array_index (swaps, Swap, i).node,
                      g_array_index (swaps, Swap, i).after);
  fb_graph_seal (graph);
  fb_graph_settle (graph);
  return TRUE;
}

const char *
fb_graph_get_undo_label (FbGraph *graph)
{
  return graph->n_done > 0 ? ((Step *)graph->steps->pdata[graph->n_done - 1])->label : NULL;
}

const char *
fb_graph_get_redo_label (FbGraph *graph)
{
  return graph->n_done < graph->steps->len ? ((Step *)graph->steps->pdata[graph->n_done])->label
                                           : NULL;
}

void
fb_graph_clear_history (FbGraph *graph)
{
  drop_steps (graph, 0, graph->steps->len);
  graph->n_done = 0;
  graph->saved_at = 0;
}

gboolean
fb_graph_is_modified (FbGraph *graph)
{
  return graph->saved_at != (int)graph->n_done;
}

void
fb_graph_set_modified (FbGraph *graph, gboolean modified)
{
  graph->saved_at = modified ? -1 : (int)graph->n_done;
  fb_graph_seal (graph);
}
