#include "gpu/call/layout.h"

#include "plan/memory.h"

typedef struct {
  FbCallLayout *layout;
  FbGpu *gpu;
  FbRunner *runner;
  const FbSignature *signature;
  const FbPlan *plan;
  FbMemoryMap map;
  gboolean *is_prepared; /* for each value */
  FbSpot *owners;        /* for each value that has memory of its own; zeros until it is placed */
} Placer;

static FbSpot
take_scratch (Placer *p, const FbType *type)
{
  FbSpot spot = { FB_BASE_SCRATCH, p->layout->scratch };

  p->layout->scratch += fb_round_up (fb_type_span (type), FB_RESULT_ALIGNMENT);
  return spot;
}

static gboolean
is_placed (const Placer *p, const FbValue *owner)
{
  return p->owners[owner->id].base || p->owners[owner->id].offset;
}

/* The passes make new values, but an input keeps its node. */
static void
place_arguments (Placer *p)
{
  g_autoptr (GHashTable) bases = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < p->signature->arguments->len; i++)
    g_hash_table_insert (bases,
                         (gpointer)((FbValue *)p->signature->arguments->pdata[i])->prim->node,
                         GUINT_TO_POINTER (FB_BASE_ARGUMENTS + i));
  FB_EACH (FbValue, input, p->plan->program->inputs)
    p->owners[input->id].base = GPOINTER_TO_UINT (g_hash_table_lookup (bases, input->prim->node));
}

static FbSpot
find_target (const Placer *p, guint result)
{
  int updates = g_array_index (p->signature->results, FbCallResult, result).updates;

  return (FbSpot){ FB_BASE_ARGUMENTS
                   + (updates >= 0 ? (guint)updates : p->signature->arguments->len + result) };
}

static void
place_direct_results (Placer *p)
{
  for (guint i = 0; i < p->signature->results->len; i++) {
    const FbValue *value = fb_program_result (p->plan->program, i), *base = value->base;

    if (fb_result_is_direct (&g_array_index (p->signature->results, FbCallResult, i), value)
        && !p->is_prepared[base->id] && !is_placed (p, base))
      p->owners[base->id] = find_target (p, i);
  }
}

static gboolean
place_owner (Placer *p, const FbValue *owner, GError **error)
{
  GBytes *memory;

  if (fb_prim_is_source (owner->prim)) {
    memory = fb_runner_share_fill (p->runner, owner, error);
  } else if (p->is_prepared[owner->id]) {
    memory = fb_gpu_alloc (p->gpu, fb_type_span (&owner->type), error);
  } else {
    p->owners[owner->id] = take_scratch (p, &owner->type);
    return TRUE;
  }
  if (memory)
    g_ptr_array_add (p->layout->memories, memory);
  p->owners[owner->id].offset = fb_address (memory);
  return memory != NULL;
}

static gboolean
find_spot (Placer *p, const FbValue *value, FbSpot *spot, GError **error)
{
  const FbHome *home = &p->map.homes[value->base->id];

  if (home->owner && !is_placed (p, home->owner) && !place_owner (p, home->owner, error))
    return FALSE;
  *spot = home->owner ? p->owners[home->owner->id] : (FbSpot){ FB_BASE_SCRATCH };
  spot->offset += home->offset + fb_dtype_bytes (value->type.dtype, value->offset);
  return TRUE;
}

static gboolean
add_step (Placer *p, const FbGroup *group, FbCandidate *candidate, gint64 workspace, GError **error)
{
  FbCallLayout *layout = p->layout;
  FbCallStep step = { candidate,
                      group->is_prepared,
                      group->inputs->len,
                      g_array_new (FALSE, FALSE, sizeof (FbSpot)),
                      { FB_BASE_SCRATCH, workspace },
                      layout->guards->len };
  gboolean ok = fb_guards_list (group, layout->guards, error);
  FbSpot spot;

  step.end_guard = layout->guards->len;
  g_array_append_val (layout->steps, step);
  for (guint i = step.first_guard; i < step.end_guard; i++) {
    const FbValue *input = group->inputs->pdata[g_array_index (layout->guards, FbGuard, i).input];

    spot = take_scratch (p, &input->type);
    g_array_append_val (layout->guard_spots, spot);
  }
  for (int side = 0; side < 2; side++)
    FB_EACH (FbValue, value, side ? group->outputs : group->inputs) {
      if (!ok || !find_spot (p, value, &spot, error))
        return FALSE;
      g_array_append_val (step.spots, spot);
    }
  return ok;
}

static gboolean
is_in_argument (const Placer *p, FbSpot spot)
{
  return spot.base >= FB_BASE_ARGUMENTS
         && spot.base < FB_BASE_ARGUMENTS + p->signature->arguments->len;
}

/* Arguments are written last, and by way of the scratch memory where the values lie in an argument
 * themselves. */
static gboolean
add_copies (Placer *p, GError **error)
{
  g_autoptr (GArray) updates = g_array_new (FALSE, FALSE, sizeof (FbCallCopy));

  for (guint i = 0; i < p->signature->results->len; i++) {
    const FbCallResult *result = &g_array_index (p->signature->results, FbCallResult, i);
    const FbValue *value = fb_program_result (p->plan->program, i);
    FbCallCopy copy = { value->type, result->type, .to = find_target (p, i) };

    if (!find_spot (p, value, &copy.from, error))
      return FALSE;
    if (copy.from.base == copy.to.base && !copy.from.offset
        && fb_type_equal (&copy.source, &copy.target))
      continue;
    if (result->updates >= 0 && is_in_argument (p, copy.from)) {
      FbCallCopy aside = { copy.source, copy.target, copy.from, take_scratch (p, &copy.target) };

      g_array_append_val (p->layout->copies, aside);
      copy.source = aside.target;
      copy.from = aside.to;
    }
    g_array_append_val (result->updates >= 0 ? updates : p->layout->copies, copy);
  }
  g_array_append_vals (p->layout->copies, updates->data, updates->len);
  return TRUE;
}

static void
step_clear (gpointer step)
{
  g_array_unref (((FbCallStep *)step)->spots);
}

static FbCallLayout *
layout_new (const FbSignature *signature, gint64 block)
{
  FbCallLayout layout = { g_array_new (FALSE, FALSE, sizeof (FbCallStep)),
                          g_array_new (FALSE, FALSE, sizeof (FbGuard)),
                          g_array_new (FALSE, FALSE, sizeof (FbSpot)),
                          g_array_new (FALSE, FALSE, sizeof (FbCallCopy)),
                          g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref),
                          FB_BASE_ARGUMENTS + signature->arguments->len + signature->results->len,
                          fb_round_up (block, FB_RESULT_ALIGNMENT) };

  g_array_set_clear_func (layout.steps, step_clear);
  return g_memdup2 (&layout, sizeof layout);
}

FbCallLayout *
fb_call_layout_new (FbGpu *gpu, FbRunner *runner, const FbSignature *signature,
                    const FbSavedPlan *saved, GError **error)
{
  const FbPlan *plan = saved->plan;
  g_autofree gint64 *workspaces = g_new0 (gint64, plan->groups->len + 1);
  g_autofree gboolean *is_prepared = g_new0 (gboolean, plan->program->values->len + 1);
  g_autofree FbSpot *owners = g_new0 (FbSpot, plan->program->values->len + 1);

  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];

    workspaces[i] = saved->chosen[i] ? saved->chosen[i]->workspace : 0;
    FB_EACH (FbValue, output, group->outputs)
      is_prepared[output->base->id] = group->is_prepared;
  }

  g_auto (FbMemoryMap) map = fb_memory_map (plan, workspaces);
  g_autoptr (FbCallLayout) layout = layout_new (signature, map.block);
  Placer p = { layout, gpu, runner, signature, plan, map, is_prepared, owners };

  place_arguments (&p);
  place_direct_results (&p);
  for (guint i = 0; i < plan->groups->len; i++)
    if (saved->chosen[i]
        && !add_step (&p, plan->groups->pdata[i], saved->chosen[i], map.workspaces[i], error))
      return NULL;
  return add_copies (&p, error) ? g_steal_pointer (&layout) : NULL;
}

void
fb_call_layout_free (FbCallLayout *layout)
{
  g_array_unref (layout->steps);
  g_array_unref (layout->guards);
  g_array_unref (layout->guard_spots);
  g_array_unref (layout->copies);
  g_ptr_array_unref (layout->memories);
  g_free (layout);
}
