/* Grows a group around an operation that cuDNN has: a prologue, a gate and an epilogue. */
#include "plan/conversion.h"
#include "plan/partition.h"

#define MAX_MEMBERS 24
/* Asking costs milliseconds, so a long epilogue is not shortened one primitive at a time. */
#define MAX_PROPOSALS 5
/* How many later readers of a product's operand are looked at as its partner in a gate. */
#define MAX_PARTNERS 4

static gboolean
is_whole_amax (const FbPrim *prim)
{
  const FbType *type = &fb_prim_output (prim)->type;

  return prim->kind == FB_PRIM_REDUCE && prim->params.row.mode == FB_REDUCE_AMAX
         && type->dtype == FB_F32 && fb_type_count (type) == 1;
}

static gboolean
is_free (const FbPartition *p, const FbPrim *prim, const FbPrim *anchor)
{
  return !p->homes[prim->id] && !p->recipes[prim->id]
         && p->is_prepared[prim->id] == p->is_prepared[anchor->id];
}

/* The earliest primitive that could join @members, which all have the shape of the first. */
static FbPrim *
next_member (const FbPartition *p, GPtrArray *members)
{
  const FbPrim *anchor = members->pdata[0];
  const FbType *shape = &fb_prim_output (anchor)->type;
  /* Our kernels store in any layout, and cuDNN's do not. */
  gboolean takes_copies = fb_grouping_of (p->groupings, anchor) == FB_GROUPING_WIDEST;
  gboolean takes_amax = fb_prim_is_product (anchor);
  FbPrim *next = NULL;

  FB_EACH (FbPrim, member, members)
    takes_amax &= !is_whole_amax (member);
  FB_EACH (FbPrim, member, members) {
    if (!member->outputs[0] || is_whole_amax (member))
      continue;
    FB_EACH (FbPrim, user, member->outputs[0]->users) {
      gboolean fits = user->kind == FB_PRIM_POINTWISE && (!user->inserted || takes_copies)
                      && !fb_prim_touches_storage (user)
                      && fb_type_same_shape (&user->outputs[0]->type, shape);

      if ((fits || (takes_amax && is_whole_amax (user))) && is_free (p, user, anchor)
          && user->is_backward == anchor->is_backward && (!next || user->id < next->id)
          && !g_ptr_array_find (members, user, NULL))
        next = user;
    }
  }
  return next;
}

static gboolean
reads_view_of (const FbPrim *prim, GPtrArray *members)
{
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (x && x->base != x && g_ptr_array_find (members, x->base->prim, NULL))
      return TRUE;
  }
  return FALSE;
}

/* The one full-sized value that leaves @members, or NULL if they cannot be a group. */
static FbValue *
find_exit (const FbPartition *p, GPtrArray *members)
{
  FbValue *exit = NULL;

  FB_EACH (FbPrim, member, members) {
    FbValue *value = fb_prim_output (member);

    if (!fb_partition_is_in_time (p, member, members) || reads_view_of (member, members))
      return NULL;
    if (is_whole_amax (member) && members->len > 1)
      continue;
    if (fb_value_escapes (value, members)) {
      if (exit)
        return NULL;
      exit = value;
    }
  }
  return exit;
}

/* Adds the max pooling of @features, if @members are a convolution with so few terms that writing
 * its result would take longer than computing it. */
static void
add_pooling (const FbPartition *p, GPtrArray *members, const FbValue *features)
{
  const FbPrim *conv = members->pdata[0];
  FbPrim *pool = features && !features->is_result && features->users->len == 1
                   ? features->users->pdata[0]
                   : NULL;

  if (!pool || pool->kind != FB_PRIM_POOL || conv->kind != FB_PRIM_CONV || !is_free (p, pool, conv)
      || !fb_can_fuse_pooling (conv, pool))
    return;
  FB_EACH (FbPrim, member, members)
    if (is_whole_amax (member))
      return;
  g_ptr_array_add (members, pool);
}

/* The sets of primitives that could be the group of @anchor, smallest first. With a @partner, they
 * are those that join both. */
static GPtrArray *
list_choices (const FbPartition *p, FbPrim *anchor, FbPrim *partner)
{
  GPtrArray *choices = g_ptr_array_new_with_free_func ((GDestroyNotify)g_ptr_array_unref);
  g_autoptr (GPtrArray) members = g_ptr_array_new ();
  FbGrouping grouping = fb_grouping_of (p->groupings, anchor);
  const FbValue *exit = NULL;

  if (partner)
    g_ptr_array_add (members, partner);
  for (FbPrim *next = anchor; next && members->len < MAX_MEMBERS; next = next_member (p, members)) {
    const FbValue *found;

    fb_members_add (members, next);
    found = find_exit (p, members);
    if (found || members->len == 1) {
      g_ptr_array_add (choices, g_ptr_array_copy (members, NULL, NULL));
      exit = found;
    }
    if (fb_prim_is_row (anchor) || grouping == FB_GROUPING_PLAIN)
      break;
  }
  if (choices->len > MAX_PROPOSALS)
    g_ptr_array_remove_range (choices, 1, choices->len - MAX_PROPOSALS);
  if (grouping == FB_GROUPING_WIDEST && !partner)
    add_pooling (p, choices->pdata[choices->len - 1], exit);
  return choices;
}

/* Whether an operand of @product comes from another member. */
static gboolean
follows_member (const FbPrim *product, GPtrArray *members)
{
  for (int slot = 0; slot < product->n_operands; slot++)
    if (product->operands[slot]
        && g_ptr_array_find (members, product->operands[slot]->base->prim, NULL))
      return TRUE;
  return FALSE;
}

/* The widest group in which @anchor and a second product of its first operand meet, or NULL. */
static GPtrArray *
find_gate (const FbPartition *p, FbPrim *anchor)
{
  const GPtrArray *users = anchor->operands[0]->users;
  guint at = 0;

  /* Users are listed from the last. */
  g_ptr_array_find ((GPtrArray *)users, anchor, &at);
  for (guint i = at; i-- > 0 && at - i <= MAX_PARTNERS;) {
    FbPrim *other = users->pdata[i];

    if (other == anchor || !is_free (p, other, anchor) || other->is_backward != anchor->is_backward
        || !fb_prim_is_partner (anchor, other))
      continue;

    g_autoptr (GPtrArray) choices = list_choices (p, anchor, other);
    if (choices->len && !follows_member (other, choices->pdata[choices->len - 1]))
      return g_ptr_array_ref (choices->pdata[choices->len - 1]);
  }
  return NULL;
}

static void
add_conversion (const FbPartition *p, GPtrArray *members, const FbPrim *product, const FbValue *x)
{
  if (fb_value_escapes (x, members) || !is_free (p, x->prim, product) || !fb_converts_narrow (x))
    return;
  fb_members_add (members, x->prim);
  for (int slot = 0; slot < x->prim->n_operands; slot++) {
    const FbValue *own = x->prim->operands[slot];

    if (fb_is_spread (own) && is_free (p, own->base->prim, product)
        && !fb_value_escapes (own->base, members))
      fb_members_add (members, own->base->prim);
    else if (fb_type_same_shape (&own->type, &x->type))
      add_conversion (p, members, product, own);
  }
}

/* Adds to an epilogue what only @member reads of a backward pass, such as an activation's slope. */
static void
add_slopes (const FbPartition *p, GPtrArray *members, const FbPrim *member, const FbPrim *anchor)
{
  for (int slot = 0; member->kind == FB_PRIM_POINTWISE && slot < member->n_operands; slot++) {
    const FbValue *x = member->operands[slot];
    const FbPrim *maker = x->prim;

    if (maker->kind != FB_PRIM_POINTWISE || !maker->is_backward || maker->inserted
        || maker->id < anchor->id || !is_free (p, maker, anchor) || members->len >= 2 * MAX_MEMBERS
        || !fb_type_same_shape (&x->type, &member->outputs[0]->type)
        || fb_value_escapes (x, members) || g_ptr_array_find (members, maker, NULL))
      continue;
    fb_members_add (members, maker);
    add_slopes (p, members, maker, anchor);
  }
}

/* @members, the conversions of their narrow operands, and the slopes that their epilogue needs. */
static GPtrArray *
with_prologue (const FbPartition *p, GPtrArray *members)
{
  GPtrArray *all = g_ptr_array_copy (members, NULL, NULL);

  FB_EACH (FbPrim, member, members)
    for (int slot = 0; fb_prim_is_product (member) && !fb_prim_has_window (member) && slot < 2;
         slot++)
      add_conversion (p, all, member, member->operands[slot]);
  FB_EACH (FbPrim, member, members)
    add_slopes (p, all, member, members->pdata[0]);
  return all;
}

static void
grow_widest (FbPartition *p, FbPrim *anchor)
{
  g_autoptr (GPtrArray) choices = list_choices (p, anchor, NULL), gate = find_gate (p, anchor);
  g_autoptr (GPtrArray) members = with_prologue (p, gate ? gate : choices->pdata[choices->len - 1]);

  fb_partition_keep (p, members, fb_partition_propose (p, members));
}

/* Whether @anchor is a product that must not have a wide copy of its b made, even for cuDNN. */
static gboolean
needs_prologue (const FbPartition *p, const FbPrim *anchor)
{
  FbConversion c;

  return (anchor->kind == FB_PRIM_MATMUL || anchor->kind == FB_PRIM_GROUPED_MATMUL)
         && fb_grouping_of (p->groupings, anchor) == FB_GROUPING_CUDNN
         && fb_conversion_match (anchor->operands[1], &c)
         && (c.has_blocks || p->is_prepared[c.first->operands[c.slot]->prim->id]);
}

/* Keeps a group of @members if cuDNN accepts it, with their prologue or else without. */
static gboolean
offer (FbPartition *p, GPtrArray *members, FbGroup **group)
{
  g_autoptr (GPtrArray) all = with_prologue (p, members);
  gboolean has_prologue = all->len > members->len
                          && fb_grouping_of (p->groupings, members->pdata[0]) == FB_GROUPING_CUDNN;

  for (int with = has_prologue; with >= (has_prologue && needs_prologue (p, members->pdata[0]));
       with--) {
    g_clear_pointer (group, fb_group_free);
    *group = fb_partition_propose (p, with ? all : members);
    if ((*group)->cudnn) {
      fb_partition_keep (p, with ? all : members, *group);
      return TRUE;
    }
  }
  return FALSE;
}

static void
grow_for_cudnn (FbPartition *p, FbPrim *anchor)
{
  g_autoptr (GPtrArray) choices = list_choices (p, anchor, NULL);
  g_autoptr (FbGroup) widest = NULL;
  g_autofree char *cut = NULL;

  for (guint i = choices->len; i-- > 0;) {
    GPtrArray *members = choices->pdata[i];
    g_autoptr (FbGroup) group = NULL;

    if (offer (p, members, &group)) {
      g_steal_pointer (&group)->cut = g_steal_pointer (&cut);
      return;
    }
    if (i > 0) {
      GPtrArray *fewer = choices->pdata[i - 1];

      g_free (cut);
      cut = g_strdup_printf ("Not fused with %s: %s", ((FbPrim *)members->pdata[fewer->len])->node,
                             group->why);
    }
    /* The reason that matters is that of the product alone. */
    if (!widest) {
      widest = g_steal_pointer (&group);
    } else if (i == 0) {
      g_free (widest->why);
      widest->why = g_steal_pointer (&group->why);
    }
  }
  if (fb_prim_is_product (anchor)) {
    GPtrArray *members = choices->pdata[choices->len - 1];
    g_autoptr (GPtrArray) all = with_prologue (p, members);

    fb_partition_keep (p, needs_prologue (p, anchor) ? all : members, g_steal_pointer (&widest));
  }
}

void
fb_partition_grow (FbPartition *p, FbPrim *anchor)
{
  if (fb_grouping_of (p->groupings, anchor) == FB_GROUPING_WIDEST)
    grow_widest (p, anchor);
  else
    grow_for_cudnn (p, anchor);
}
