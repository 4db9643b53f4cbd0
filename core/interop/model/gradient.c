/* Gradients of one op, for the backward ops of other tools. */
#include "interop/model/build.h"
#include "interop/model/private.h"

FbSym *
fb_sym_isolate (FbSym *x, const char *role, gboolean may_copy)
{
  gint64 perm[FB_MAX_RANK];

  if (x->model->refusal)
    return x;

  FbSym *draft = fb_sym_draft (x->model, may_copy ? "identity" : "transpose", x->shape, NULL);
  for (int axis = 0; axis < x->shape.rank; axis++)
    perm[axis] = draft->perm[axis] = axis;
  if (!may_copy)
    draft->attrs = fb_json_object ("perm", fb_json_ints (perm, x->shape.rank), NULL);
  draft->dtype = x->dtype;
  draft->name = role;
  fb_sym_wire (draft, "x", x);
  /* Not finished, which would simplify it away. */
  return fb_sym_intern (draft);
}

static gboolean
reads (const FbSym *term, const FbSym *x, GHashTable *seen)
{
  if (term->id <= x->id || !g_hash_table_add (seen, (gpointer)term))
    return term == x;
  for (int i = 0; i < term->n_in; i++)
    if (reads (term->in[i], x, seen))
      return TRUE;
  return FALSE;
}

FbSym *
fb_sym_gradient (FbSym *y, FbSym *x, FbSym *dy)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  /* A simplification may have looked through @x, whose gradient would then be zeros. */
  if (!y->model->refusal && !reads (y, x, seen))
    return fb_model_refuse (y->model, "its forward op has no gradient in this form");
  return fb_sym_make ("grad", x->shape, NULL, "y", y, "x", x, "dy", dy, NULL);
}
