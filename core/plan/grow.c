/* Grows a group forwards from an operation that cuDNN has, over its epilogue. */
#include "plan/partition.h"

#define MAX_MEMBERS 24
/* Asking costs milliseconds, so a long epilogue is not shortened one primitive at a time. */
#define MAX_PROPOSALS 5

static gboolean
is_whole_amax (const FbPrim *prim)
{
  const FbType *type = &fb_prim_output (prim)->type;

  return prim->kind == FB_PRIM_REDUCE && prim->params.row.mode == FB_REDUCE_AMAX
         && type->dtype == FB_F32 && fb_type_count (type) == 1;
}

/* The earliest primitive that could join @members, which all have the shape of the first. */
static FbPrim *
next_member (const FbPartition *p, GPtrArray *members)
{
  const FbPrim *anchor = members->pdata[0];
  const FbType *shape = &fb_prim_output (anchor)->type;
  gboolean takes_amax = fb_prim_is_product (anchor);
  FbPrim *next = NULL;

  FB_EACH (FbPrim, member, members)
    takes_amax &= !is_whole_amax (member);
  FB_EACH (FbPrim, member, members) {
    if (!member->outputs[0] || is_whole_amax (member))
      continue;
    FB_EACH (FbPrim, user, member->outputs[0]->users) {
      gboolean fits = user->kind == FB_PRIM_POINTWISE && !user->inserted && !p->recipe[user->id]
                      && fb_type_same_shape (&user->outputs[0]->type, shape);

      if ((fits || (takes_amax && is_whole_amax (user))) && p->place[user->id] < 0
          && (!next || user->id < next->id) && !g_ptr_array_find (members, user, NULL))
        next = user;
    }
  }
  return next;
}

/* The one full-sized value that leaves @members, or NULL if they cannot be a group. */
static FbValue *
find_exit (const FbPartition *p, const GPtrArray *members)
{
  const FbPrim *last = members->pdata[members->len - 1];
  FbValue *exit = NULL;

  FB_EACH (FbPrim, member, members) {
    FbValue *value = fb_prim_output (member);

    if (!fb_partition_is_in_time (p, member, members, (int)last->id))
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

static FbPrim *
only_user (const FbPartition *p, const FbValue *value, FbPrimKind kind)
{
  FbPrim *user =
    value && !value->is_result && value->users->len == 1 ? value->users->pdata[0] : NULL;

  return user && user->kind == kind && user->operands[0] == value && p->place[user->id] < 0 ? user
                                                                                            : NULL;
}

/* Adds the max pooling of @features, if @members are a convolution with so few terms that writing
 * its result would take longer than computing it. */
static void
add_pooling (const FbPartition *p, GPtrArray *members, const FbValue *features)
{
  const FbPrim *conv = members->pdata[0];
  FbPrim *pool = only_user (p, features, FB_PRIM_POOL);

  if (!pool || conv->kind != FB_PRIM_CONV || !fb_can_fuse_pooling (conv, pool))
    return;
  FB_EACH (FbPrim, member, members)
    if (is_whole_amax (member))
      return;
  g_ptr_array_add (members, pool);
}

/* The sets of primitives that could be the group of @anchor, smallest first. */
static GPtrArray *
list_choices (const FbPartition *p, FbPrim *anchor)
{
  GPtrArray *choices = g_ptr_array_new_with_free_func ((GDestroyNotify)g_ptr_array_unref);
  g_autoptr (GPtrArray) members = g_ptr_array_new ();
  const FbValue *exit = NULL;

  for (FbPrim *next = anchor; next && members->len < MAX_MEMBERS; next = next_member (p, members)) {
    const FbValue *found;

    g_ptr_array_add (members, next);
    found = find_exit (p, members);
    if (found || next == anchor) {
      g_ptr_array_add (choices, g_ptr_array_copy (members, NULL, NULL));
      exit = found;
    }
    if (fb_prim_is_row (anchor))
      break;
  }
  if (choices->len > MAX_PROPOSALS)
    g_ptr_array_remove_range (choices, 1, choices->len - MAX_PROPOSALS);

  if (!p->shortens)
    add_pooling (p, choices->pdata[choices->len - 1], exit);
  return choices;
}

void
fb_partition_grow (FbPartition *p, FbPrim *anchor)
{
  g_autoptr (GPtrArray) choices = list_choices (p, anchor);
  g_autoptr (FbGroup) fallback = NULL;
  g_autofree char *cut = NULL;
  guint widest = choices->len - 1;

  for (guint i = choices->len; i-- > (p->shortens ? 0 : widest);) {
    const GPtrArray *members = choices->pdata[i];
    g_autoptr (FbGroup) group = fb_partition_propose (p, members);

    if (group->cudnn) {
      group->cut = g_steal_pointer (&cut);
      fb_partition_keep (p, g_steal_pointer (&group), members);
      return;
    }
    if (i > 0) {
      const GPtrArray *fewer = choices->pdata[i - 1];
      const FbPrim *added = members->pdata[fewer->len];

      g_free (cut);
      cut = g_strdup_printf ("Not fused with %s: %s", added->node, group->why);
    }
    /* The reason that matters is that of the product alone. */
    if (i == widest) {
      fallback = g_steal_pointer (&group);
    } else if (i == 0 && fallback) {
      g_free (fallback->why);
      fallback->why = g_steal_pointer (&group->why);
    }
  }
  if (fallback && fb_prim_is_product (anchor))
    fb_partition_keep (p, g_steal_pointer (&fallback), choices->pdata[widest]);
}
