#include "plan/memory.h"

#include "plan/arena.h"

#define MAX_LENDERS 16
#define PARTS 4

/* A result's memory, each part of which is free from one group until that which makes the result.
 */
typedef struct {
  const FbValue *result;
  guint made_in, free_from[PARTS];
} Lender;

typedef struct {
  FbMemoryMap map;
  FbArena *arena;
  GArray *lifetimes; /* of what lies in the arena */
  guint *last_reads; /* for each value, a group */
  Lender lenders[MAX_LENDERS];
  guint n_lenders;
} Mapper;

static gboolean
are_free (const guint *free_from, gint64 n_parts, guint group)
{
  for (gint64 i = 0; i < n_parts; i++)
    if (free_from[i] > group)
      return FALSE;
  return TRUE;
}

/* One that fills less than half of a part would keep out a tensor that saves more. */
static gboolean
lend (Lender *lender, gint64 size, guint first, guint last, FbHome *home)
{
  gint64 room = fb_type_span (&lender->result->type);
  gint64 part = fb_arena_pad ((room + PARTS - 1) / PARTS), wanted = (size + part - 1) / part;

  if (last >= lender->made_in || 2 * size < MIN (part, room))
    return FALSE;
  for (gint64 start = 0; start * part + size <= room; start++) {
    if (!are_free (lender->free_from + start, wanted, first))
      continue;
    for (gint64 i = start; i < start + wanted; i++)
      lender->free_from[i] = last + 1;
    *home = (FbHome){ lender->result, start * part };
    return TRUE;
  }
  return FALSE;
}

static void
borrow (Mapper *m, const FbValue *value, guint group, FbHome *home)
{
  for (Lender *lender = m->lenders; lender < m->lenders + m->n_lenders; lender++)
    if (lend (lender, fb_type_span (&value->type), group, m->last_reads[value->id], home))
      return;
}

static void
take (Mapper *m, FbLifetime lifetime)
{
  *lifetime.offset = fb_arena_take (m->arena, lifetime.size);
  g_array_append_val (m->lifetimes, lifetime);
}

static void
place_group (Mapper *m, const FbGroup *group, guint place, gint64 workspace)
{
  FB_EACH (FbValue, output, group->outputs) {
    FbHome *home = &m->map.homes[output->base->id];
    gint64 size = fb_type_span (&output->base->type);

    if (!home->owner)
      borrow (m, output->base, place, home);
    if (!home->owner)
      take (m, (FbLifetime){ size, place, MAX (place, m->last_reads[output->base->id]),
                             &home->offset });
  }
  take (m, (FbLifetime){ workspace, place, place, &m->map.workspaces[place] });
  fb_arena_release (m->arena, m->map.workspaces[place], workspace);

  FB_EACH (FbValue, input, group->inputs) {
    const FbValue *base = input->base;
    const FbHome *home = &m->map.homes[base->id];

    if (m->last_reads[base->id] != place || home->owner == base || fb_prim_is_in_place (base->prim))
      continue;
    /* Another view of it may be among the inputs too. */
    m->last_reads[base->id] = G_MAXUINT;
    if (!home->owner)
      fb_arena_release (m->arena, home->offset, fb_type_span (&base->type));
  }
}

/* What is prepared must outlast every replay of the other groups. */
static void
keep_prepared (FbMemoryMap *map, const FbPlan *plan)
{
  g_autofree gboolean *is_prepared = g_new0 (gboolean, plan->program->values->len + 1);

  FB_EACH (FbGroup, group, plan->groups) {
    FB_EACH (FbValue, output, group->outputs)
      is_prepared[output->id] = group->is_prepared;
    FB_EACH (FbValue, input, group->inputs)
      if (!group->is_prepared && is_prepared[input->base->id]
          && !map->homes[input->base->id].owner) {
        map->homes[input->base->id].owner = input->base;
        map->results += fb_type_span (&input->base->type);
      }
  }
}

FbMemoryMap
fb_memory_map (const FbPlan *plan, const gint64 *workspaces)
{
  const FbProgram *program = plan->program;
  g_autoptr (FbArena) arena = fb_arena_new ();
  g_autoptr (GArray) lifetimes = g_array_new (FALSE, FALSE, sizeof (FbLifetime));
  g_autofree guint *last_reads = g_new0 (guint, program->values->len);
  Mapper m = { { g_new0 (FbHome, program->values->len), g_new0 (gint64, plan->groups->len) },
               arena,
               lifetimes,
               last_reads };
  FbHome *homes = m.map.homes;

  FB_EACH (FbValue, value, program->values)
    homes[value->id].owner = fb_prim_is_source (value->prim)     ? value
                             : fb_prim_is_in_place (value->prim) ? value->prim->operands[0]
                                                                 : NULL;
  FB_EACH (FbResult, result, program->results)
    if (!homes[result->value->base->id].owner) {
      homes[result->value->base->id].owner = result->value->base;
      m.map.results += fb_type_span (&result->value->base->type);
    }
  keep_prepared (&m.map, plan);
  for (guint i = plan->groups->len; i-- > 0;) {
    const FbGroup *group = plan->groups->pdata[i];

    FB_EACH (FbValue, input, group->inputs)
      last_reads[input->base->id] = MAX (last_reads[input->base->id], i);
    FB_EACH (FbValue, output, group->outputs) {
      last_reads[output->id] = MAX (last_reads[output->id], i);
      if (homes[output->id].owner == output && !group->is_prepared && m.n_lenders < MAX_LENDERS)
        m.lenders[m.n_lenders++] = (Lender){ output, i };
    }
  }
  for (guint i = 0; i < plan->groups->len; i++)
    place_group (&m, plan->groups->pdata[i], i, workspaces ? workspaces[i] : 0);
  m.map.block = fb_arena_repack (lifetimes, fb_arena_size (arena));
  return m.map;
}

void
fb_memory_map_clear (FbMemoryMap *map)
{
  g_clear_pointer (&map->homes, g_free);
  g_clear_pointer (&map->workspaces, g_free);
}
