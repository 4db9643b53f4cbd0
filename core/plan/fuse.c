/* Gathers what is no product's into generated kernels. Going backwards, each primitive joins the
 * first kernel that reads it, unless that costs more than storing it. Then kernels that read the
 * same tensor become one. */
#include "plan/index/section.h"
#include "plan/partition.h"

#define MAX_MEMBERS 48
#define MAX_TENSORS 64
/* Sections share a block size and cannot spread a row over blocks, which longer rows need. */
#define MAX_SHARED_ROW 1024

/* Only their ratios matter, and those are much the same on all cards. */
#define LAUNCH_US 1.5
#define BYTES_PER_US 3e6
#define INSTRUCTIONS_PER_US 2e7
/* The share of a kernel's wait for memory in which it can compute for nothing. */
#define OVERLAP 0.7
/* How many times as long it takes to move cells one by one. */
#define SCATTERED 5

/* Whether @access lies across the way that the section's threads go. Only one without rows can take
 * tiles that suit two layouts. */
static gboolean
is_scattered (const FbSection *section, const FbAccess *access)
{
  const FbAccess *lead = fb_section_lead (section);
  int fastest = -1;

  for (int axis = 0; axis < section->anchor->type.rank; axis++)
    if (lead->strides[axis] > 0 && (fastest < 0 || lead->strides[axis] < lead->strides[fastest]))
      fastest = axis;
  return section->rows->len && fastest >= 0
         && access->strides[fastest] >= 4 * lead->strides[fastest];
}

static double
estimate_us (const FbPartition *p, const GPtrArray *members)
{
  g_autoptr (FbGroup) group = fb_partition_make (p, members);
  g_autoptr (GPtrArray) sections = fb_sections_new (group->program);
  double total = LAUNCH_US;

  if (!sections || (members->len > 1 && group->inputs->len + group->outputs->len > MAX_TENSORS))
    return INFINITY;
  FB_EACH (FbSection, section, sections) {
    /* A thread that folds a row cannot also take neighbours whose windows overlap. */
    double memory_us = 0,
           work = section->work * (section->rows->len && section->taps > 1 ? 1.5 : 1);

    if (sections->len > 1 && fb_section_row_length (section) > MAX_SHARED_ROW)
      return INFINITY;
    for (FB_IN (FbAccess, access, section->accesses))
      memory_us += access->bytes / BYTES_PER_US * (is_scattered (section, access) ? SCATTERED : 1);
    total += memory_us + MAX (work / INSTRUCTIONS_PER_US - OVERLAP * memory_us, 0);
  }
  return total;
}

static double
cost_us (const FbPartition *p, FbCluster *cluster)
{
  if (cluster->cost_us == 0)
    cluster->cost_us = estimate_us (p, cluster->members);
  return cluster->cost_us;
}

/* The host checks indices in memory, and the reference could not say which of two close values a
 * pooling's index names. */
static gboolean
reads_from_memory (const FbPrim *reader, const FbPrim *maker)
{
  for (int slot = 0; slot < reader->n_operands; slot++)
    if (fb_prim_is_address (reader, slot) && reader->operands[slot]->base->prim == maker)
      return TRUE;
  return fb_prim_is_product (reader) || (reader->kind == FB_PRIM_POOL && reader->outputs[1]);
}

/* Whether cuDNN's pointwise engine might run @cluster, and it is to have that chance. */
static gboolean
is_for_cudnn (const FbPartition *p, const FbCluster *cluster)
{
  FB_EACH (FbPrim, member, cluster->members)
    if (!fb_prim_is_map (member) || member->inserted || p->is_prepared[member->id]
        || fb_grouping_of (p->groupings, member) == FB_GROUPING_WIDEST)
      return FALSE;
  return TRUE;
}

static gboolean
reads_directly (const FbPrim *reader, const FbPrim *maker)
{
  for (int slot = 0; slot < reader->n_operands; slot++)
    if (reader->operands[slot] && reader->operands[slot]->base->prim == maker
        && reader->operands[slot]->prim != maker)
      return FALSE;
  return TRUE;
}

/* In training much lies between the two passes, so a kernel does the work of one. Only what is for
 * a backward kernel alone, such as an optimizer's decayed moment, may join that. */
static gboolean
keeps_passes_apart (const FbPrim *maker, const FbCluster *later, const GPtrArray *members)
{
  const FbPrim *last = later->members->pdata[later->members->len - 1];

  if (maker->is_backward || !last->is_backward)
    return maker->is_backward == last->is_backward;
  for (int slot = 0; slot < maker->n_outputs; slot++)
    if (maker->outputs[slot] && fb_value_escapes (maker->outputs[slot], members))
      return FALSE;
  return TRUE;
}

/* Whether @members, all of @earlier and of @later, can run at the place of the second. */
static gboolean
can_merge (const FbPartition *p, const FbCluster *earlier, const FbCluster *later,
           const GPtrArray *members)
{
  gboolean keeps_views_out = is_for_cudnn (p, earlier) && is_for_cudnn (p, later), is_read = FALSE;
  const FbPrim *first = earlier->members->pdata[0], *other = later->members->pdata[0];

  if (members->len > MAX_MEMBERS || p->is_prepared[first->id] != p->is_prepared[other->id])
    return FALSE;
  FB_EACH (FbPrim, maker, earlier->members) {
    g_autoptr (GPtrArray) readers = fb_list_readers (maker);

    if (!fb_partition_is_in_time (p, maker, members) || !keeps_passes_apart (maker, later, members))
      return FALSE;
    FB_EACH (FbPrim, reader, readers) {
      if (p->homes[reader->id] != later)
        continue;
      if (reads_from_memory (reader, maker) || (keeps_views_out && !reads_directly (reader, maker)))
        return FALSE;
      is_read = TRUE;
    }
  }
  return is_read || (!is_for_cudnn (p, earlier) && !is_for_cudnn (p, later));
}

/* Moves the members of @earlier into @later, if one kernel can run them and that pays. */
static gboolean
merge (FbPartition *p, FbCluster *earlier, FbCluster *later)
{
  g_autoptr (GPtrArray) members = NULL;
  double cost;

  if (earlier == later || earlier->group || later->group)
    return FALSE;
  members = g_ptr_array_copy (later->members, NULL, NULL);
  FB_EACH (FbPrim, member, earlier->members)
    fb_members_add (members, member);
  if (!can_merge (p, earlier, later, members))
    return FALSE;
  cost = estimate_us (p, members);
  if (isinf (cost) || cost > cost_us (p, earlier) + cost_us (p, later))
    return FALSE;

  FB_EACH (FbPrim, member, earlier->members)
    p->homes[member->id] = later;
  g_ptr_array_set_size (earlier->members, 0);
  g_ptr_array_unref (later->members);
  later->members = g_steal_pointer (&members);
  later->cost_us = cost;
  return TRUE;
}

static gboolean
needs_home (const FbPartition *p, const FbPrim *prim)
{
  if (p->homes[prim->id] || fb_prim_is_source (prim) || prim->kind == FB_PRIM_VIEW)
    return FALSE;
  if (!p->recipes[prim->id] || prim->outputs[0]->is_result)
    return TRUE;
  FB_EACH (FbPrim, user, prim->outputs[0]->users)
    if (!fb_takes_recipes (user))
      return TRUE;
  return FALSE;
}

static void
join_first_reader (FbPartition *p, FbPrim *prim)
{
  g_autoptr (GPtrArray) readers = fb_list_readers (prim), alone = fb_members_new (p, prim);
  const FbPrim *first = NULL;
  FbCluster *own;

  own = fb_partition_keep (p, alone,
                           fb_prim_is_generated (prim) ? NULL : fb_partition_propose (p, alone));
  FB_EACH (FbPrim, reader, readers)
    if (!first || fb_partition_place (p, reader) < fb_partition_place (p, first))
      first = reader;
  if (first && p->homes[first->id])
    merge (p, own, p->homes[first->id]);
}

static void
merge_siblings (FbPartition *p)
{
  /* For each value, a member of the latest generated kernel that reads it. */
  g_autofree const FbPrim **latest = g_new0 (const FbPrim *, p->program->values->len + 1);

  FB_EACH (FbPrim, last, p->program->prims) {
    FbCluster *cluster = p->homes[last->id];

    if (!cluster || cluster->group || fb_partition_place (p, last) != last->id)
      continue;

    g_autoptr (GPtrArray) members = g_ptr_array_copy (cluster->members, NULL, NULL);
    FB_EACH (FbPrim, member, members)
      for (int slot = 0; slot < member->n_operands; slot++) {
        const FbValue *x = member->operands[slot] ? member->operands[slot]->base : NULL;

        if (!x || fb_type_count (&x->type) == 1)
          continue;
        if (latest[x->id])
          merge (p, p->homes[latest[x->id]->id], cluster);
        latest[x->id] = last;
      }
  }
}

void
fb_partition_fuse (FbPartition *p)
{
  for (guint i = p->program->prims->len; i-- > 0;)
    if (needs_home (p, p->program->prims->pdata[i]))
      join_first_reader (p, p->program->prims->pdata[i]);
  merge_siblings (p);
  FB_EACH (FbCluster, cluster, p->clusters)
    if (cluster->members->len && !cluster->group)
      cluster->group = fb_partition_propose (p, cluster->members);
}
