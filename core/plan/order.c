#include "plan/order.h"

/* The places of the first and the last group that read a value. */
typedef struct {
  guint first, last;
  gboolean is_result;
} Reads;

typedef struct {
  FbGroup *group;
  guint rank; /* twice its place plus 1, or twice that of the group that it goes before */
} Ranked;

static Reads *
find_reads (const FbPlan *plan)
{
  Reads *reads = g_new0 (Reads, plan->program->values->len + 1);

  for (guint i = plan->groups->len; i-- > 0;)
    FB_EACH (FbValue, input, ((FbGroup *)plan->groups->pdata[i])->inputs) {
      reads[input->base->id].first = i;
      reads[input->base->id].last = MAX (reads[input->base->id].last, i);
    }
  FB_EACH (FbResult, result, plan->program->results)
    reads[result->value->base->id].is_result = TRUE;
  return reads;
}

/* Returns the place of the group that it should go before, or 0. */
static guint
find_later_place (const FbGroup *group, const Reads *reads)
{
  guint reader = G_MAXUINT;
  gint64 saved = 0;

  if (!((FbPrim *)group->prims->pdata[0])->is_backward)
    return 0;
  FB_EACH (FbValue, output, group->outputs) {
    const Reads *own = &reads[output->base->id];

    reader = own->first ? MIN (reader, own->first) : reader;
    saved += own->first && !own->is_result ? fb_type_span (&output->base->type) : 0;
  }
  FB_EACH (FbValue, input, group->inputs) {
    const Reads *own = &reads[input->base->id];

    if (own->last < reader && !own->is_result && !fb_prim_is_source (input->base->prim))
      saved -= fb_type_span (&input->base->type);
  }
  return saved > 0 ? reader : 0;
}

static int
by_rank (gconstpointer a, gconstpointer b)
{
  guint x = ((const Ranked *)a)->rank, y = ((const Ranked *)b)->rank;

  return (x > y) - (x < y);
}

void
fb_plan_delay_gradients (FbPlan *plan)
{
  g_autofree Reads *reads = find_reads (plan);
  g_autoptr (GArray) ranked = g_array_new (FALSE, FALSE, sizeof (Ranked));

  /* What such a write overwrites must be read before it. */
  FB_EACH (FbPrim, prim, plan->program->prims)
    if (fb_prim_is_in_place (prim))
      return;
  FB_EACH (FbGroup, group, plan->groups) {
    guint later = find_later_place (group, reads);

    g_array_append_vals (ranked, &(Ranked){ group, later ? 2 * later : 2 * ranked->len + 1 }, 1);
  }
  g_array_sort (ranked, by_rank);
  for (guint i = 0; i < ranked->len; i++)
    plan->groups->pdata[i] = g_array_index (ranked, Ranked, i).group;
}
