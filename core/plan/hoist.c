/* A file lists its grad nodes, and the optimizer's steps behind them, after the whole backward
 * pass. Run there, they would keep every gradient alive to the end, and whatever was fused with
 * them. */
#include "plan/passes.h"
#include "plan/rewriter.h"

/* Repeats @prim, after whatever it reads that has not had its turn. */
static void
emit (FbRewriter *r, const FbPrim *prim)
{
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();

  g_ptr_array_add (stack, (gpointer)prim);
  while (stack->len > 0) {
    const FbPrim *top = stack->pdata[stack->len - 1];
    guint height = stack->len;

    for (int slot = top->n_operands; slot-- > 0;)
      if (top->operands[slot] && !fb_rewriter_get (r, top->operands[slot]))
        g_ptr_array_add (stack, top->operands[slot]->prim);
    if (stack->len > height)
      continue;
    if (!fb_rewriter_get (r, fb_prim_output (top)))
      fb_rewriter_keep (r, top);
    g_ptr_array_set_size (stack, (int)height - 1);
  }
}

/* For each primitive of a grad node or behind one, the last of the backward pass that it waits for;
 * for the others, themselves. Only a node's own primitives give a port. */
static const FbPrim **
find_awaited (const FbProgram *program)
{
  const FbPrim **awaited = g_new0 (const FbPrim *, program->prims->len + 1);

  FB_EACH (FbPrim, prim, program->prims) {
    gboolean follows = fb_prim_output (prim)->port != NULL;
    const FbPrim *last = NULL;

    for (int slot = 0; slot < prim->n_operands; slot++) {
      const FbPrim *source = prim->operands[slot] ? prim->operands[slot]->prim : NULL;

      if (!source || !source->is_backward || fb_prim_is_source (source))
        continue;
      follows |= awaited[source->id] != source;
      if (!last || awaited[source->id]->id > last->id)
        last = awaited[source->id];
    }
    awaited[prim->id] = follows && last ? last : prim;
  }
  return awaited;
}

FbProgram *
fb_hoist_steps (const FbProgram *program)
{
  g_autofree const FbPrim **awaited = find_awaited (program);
  g_autofree GSList **waiting = g_new0 (GSList *, program->prims->len + 1);
  g_autoptr (FbRewriter) r = NULL;

  for (guint i = program->prims->len; i-- > 0;)
    if (awaited[i]->id != i) {
      waiting[awaited[i]->id] = g_slist_prepend (waiting[awaited[i]->id], program->prims->pdata[i]);
      r = r ? r : fb_rewriter_new (program);
    }
  if (!r)
    return fb_program_ref (program);

  FB_EACH (FbValue, input, program->inputs)
    emit (r, input->prim);
  FB_EACH (FbPrim, prim, program->prims) {
    g_autoptr (GSList) next = waiting[prim->id];

    emit (r, prim);
    for (GSList *item = next; item; item = item->next)
      emit (r, item->data);
  }
  return fb_rewriter_finish (r);
}
