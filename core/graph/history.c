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

static gpointer
subject_of (const Swap *swap)
{
  return swap->node ? swap->node : swap->is_name ? (gpointer)&swap->graph->name : swap->graph;
}

static void
install (const Swap *swap, JsonObject *record)
{
  if (swap->is_name)
    fb_block_install_name (swap->graph, fb_json_get_string (record, "name", NULL));
  else
    fb_graph_install (swap->graph, swap->node, record);
}

/* Wires may still point into records that are about to go. */
static void
link_all (FbGraph *root)
{
  fb_graph_link (root);
  FB_EACH (FbGraph, block, root->blocks)
    fb_graph_link (block);
}

/* Moves @swaps into @step, which keeps each node's first record and its last. */
static void
fold (Step *step, GArray *swaps)
{
  g_autoptr (GHashTable) places = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < step->swaps->len; i++)
    g_hash_table_insert (places, subject_of (&g_array_index (step->swaps, Swap, i)),
                         GUINT_TO_POINTER (i + 1));
  for (guint i = 0; i < swaps->len; i++) {
    Swap *swap = &g_array_index (swaps, Swap, i);
    guint place = GPOINTER_TO_UINT (g_hash_table_lookup (places, subject_of (swap)));

    if (place) {
      Swap *earlier = &g_array_index (step->swaps, Swap, place - 1);

      g_clear_pointer (&earlier->after, json_object_unref);
      earlier->after = g_steal_pointer (&swap->after);
    } else {
      g_array_append_val (step->swaps, *swap);
      g_hash_table_insert (places, subject_of (swap), GUINT_TO_POINTER (step->swaps->len));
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
    link_all (graph);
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
  if (graph->root->n_open++ == 0)
    graph->root->open = step_new (label, merge_key);
}

void
fb_graph_end (FbGraph *graph)
{
  FbGraph *root = graph->root;

  g_return_if_fail (root->n_open > 0);

  if (--root->n_open > 0)
    return;
  if (root->open->swaps->len > 0)
    commit (root, root->open);
  g_clear_pointer (&root->open, fb_step_free);
  fb_graph_settle (root);
}

void
fb_graph_seal (FbGraph *graph)
{
  graph->root->is_sealed = TRUE;
}

static void
apply (Swap swap, const char *label)
{
  FbGraph *root = swap.graph->root;

  fb_graph_begin (root, label, NULL);
  g_array_append_val (root->open->swaps, swap);
  install (&swap, swap.after);
  fb_graph_end (root);
}

void
fb_graph_swap (FbGraph *graph, Node *node, JsonObject *record, const char *label)
{
  JsonObject *before = !node ? graph->header : node->base.removed ? NULL : node->base.record;

  apply ((Swap){ graph, node, FALSE, before ? json_object_ref (before) : NULL, record }, label);
}

void
fb_graph_swap_name (FbGraph *block, JsonObject *record, const char *label)
{
  JsonObject *before =
    block->name ? fb_json_object ("name", fb_json_string (block->name), NULL) : NULL;

  apply ((Swap){ block, NULL, TRUE, before, record }, label);
}

static void
revert (GArray *swaps, guint count)
{
  for (guint i = swaps->len; i > count; i--) {
    Swap *swap = &g_array_index (swaps, Swap, i - 1);

    install (swap, swap->before);
  }
}

guint
fb_graph_begin_trial (FbGraph *graph, const char *label)
{
  fb_graph_begin (graph, label, NULL);
  return graph->root->open->swaps->len;
}

void
fb_graph_roll_back (FbGraph *graph, guint mark)
{
  FbGraph *root = graph->root;

  revert (root->open->swaps, mark);
  link_all (root);
  g_array_set_size (root->open->swaps, mark);
}

gboolean
fb_graph_undo (FbGraph *graph)
{
  FbGraph *root = graph->root;

  if (root->n_open > 0 || root->n_done == 0)
    return FALSE;
  revert (((Step *)root->steps->pdata[--root->n_done])->swaps, 0);
  fb_graph_seal (root);
  fb_graph_settle (root);
  return TRUE;
}

gboolean
fb_graph_redo (FbGraph *graph)
{
  FbGraph *root = graph->root;
  GArray *swaps;

  if (root->n_open > 0 || root->n_done == root->steps->len)
    return FALSE;
  swaps = ((Step *)root->steps->pdata[root->n_done++])->swaps;
  for (FB_IN (Swap, swap, swaps))
    install (swap, swap->after);
  fb_graph_seal (root);
  fb_graph_settle (root);
  return TRUE;
}

const char *
fb_graph_get_undo_label (FbGraph *graph)
{
  FbGraph *root = graph->root;

  return root->n_done > 0 ? ((Step *)root->steps->pdata[root->n_done - 1])->label : NULL;
}

const char *
fb_graph_get_redo_label (FbGraph *graph)
{
  FbGraph *root = graph->root;

  return root->n_done < root->steps->len ? ((Step *)root->steps->pdata[root->n_done])->label : NULL;
}

void
fb_graph_clear_history (FbGraph *graph)
{
  FbGraph *root = graph->root;

  drop_steps (root, 0, root->steps->len);
  root->n_done = 0;
  root->saved_at = 0;
}

gboolean
fb_graph_is_modified (FbGraph *graph)
{
  return graph->root->saved_at != (int)graph->root->n_done;
}

void
fb_graph_set_modified (FbGraph *graph, gboolean modified)
{
  graph->root->saved_at = modified ? -1 : (int)graph->root->n_done;
  fb_graph_seal (graph);
}
