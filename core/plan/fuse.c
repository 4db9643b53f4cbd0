/* Grows a group backwards, over what one generated kernel can run: pointwise primitives, row
 * primitives along the same axes, and those that only pick cells from memory. */
#include "plan/partition.h"

#define MAX_MEMBERS 32

typedef struct {
  FbPartition *p;
  GPtrArray *members;
  int place;
  FbType space;       /* the shape that the kernel runs over */
  const FbPrim *row;  /* some row primitive among the members */
  gboolean has_picks; /* whether a member picks cells by their position in @space */
} Fusion;

static gboolean
is_row_shape (const FbPrim *row, const FbType *type)
{
  FbType shape = row->operands[0]->type;

  for (int axis = 0; axis < shape.rank; axis++)
    if (row->params.row.axes >> axis & 1)
      shape.shape[axis] = 1;
  return fb_type_same_shape (&shape, type);
}

static gboolean
follows_row (const FbPrim *prim, int depth)
{
  if (prim->kind != FB_PRIM_POINTWISE || !depth)
    return fb_prim_is_row (prim);
  for (int slot = 0; slot < prim->n_operands; slot++)
    if (follows_row (prim->operands[slot]->prim, depth - 1))
      return TRUE;
  return FALSE;
}

/* A small operand is worked out again for each cell that it is broadcast to. */
static gboolean
is_worth_repeating (const FbPrim *prim)
{
  return fb_function_is_cheap (prim->params.pointwise.fn) || follows_row (prim, 4);
}

static gboolean
fits_space (const Fusion *f, const FbPrim *prim)
{
  const FbValue *y = fb_prim_output (prim);

  if (fb_prim_is_row (prim)) {
    gboolean is_full = fb_type_same_shape (&prim->operands[0]->type, &f->space);

    if (f->row)
      return is_full && prim->params.row.axes == f->row->params.row.axes;
    return is_full || (!f->has_picks && is_row_shape (prim, &f->space));
  }
  if (fb_type_same_shape (&y->type, &f->space))
    return prim->kind == FB_PRIM_POINTWISE || fb_prim_is_pick (prim);
  if (prim->kind != FB_PRIM_POINTWISE)
    return FALSE;
  if (f->row && is_row_shape (f->row, &y->type))
    return TRUE;
  return !fb_value_escapes (y, f->members) && is_worth_repeating (prim);
}

static gboolean
can_join (const Fusion *f, const FbPrim *prim)
{
  if (f->p->place[prim->id] >= 0 || f->p->recipe[prim->id] || !fits_space (f, prim))
    return FALSE;
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    if (!prim->outputs[slot])
      continue;
    FB_EACH (FbPrim, user, prim->outputs[slot]->users)
      if (!fb_takes_registers (user) && g_ptr_array_find (f->members, user, NULL))
        return FALSE;
  }
  return fb_partition_is_in_time (f->p, prim, f->members, f->place);
}

static void
join (Fusion *f, FbPrim *prim)
{
  g_ptr_array_insert (f->members, 0, prim);
  f->has_picks |= fb_prim_is_pick (prim);
  if (fb_prim_is_row (prim)) {
    f->row = prim;
    f->space = prim->operands[0]->type;
  }
}

/* The latest primitive before @limit that makes an operand of a member. */
static FbPrim *
previous_maker (const Fusion *f, guint limit)
{
  FbPrim *latest = NULL;

  FB_EACH (FbPrim, member, f->members)
    for (int slot = 0; slot < member->n_operands; slot++) {
      FbPrim *maker = member->operands[slot] ? member->operands[slot]->prim : NULL;

      if (maker && maker->id < limit && (!latest || maker->id > latest->id))
        latest = maker;
    }
  return latest;
}

void
fb_partition_fuse (FbPartition *p, FbPrim *last)
{
  g_autoptr (GPtrArray) members = g_ptr_array_new ();
  Fusion f = { p, members, (int)last->id, fb_prim_output (last)->type };
  FbPrim *prim = last;

  join (&f, last);
  while (!p->recipe[last->id] && last->kind != FB_PRIM_ATTENTION && members->len < MAX_MEMBERS
         && (prim = previous_maker (&f, prim->id)))
    if (can_join (&f, prim))
      join (&f, prim);
  fb_partition_keep (p, fb_partition_propose (p, members), members);
}
