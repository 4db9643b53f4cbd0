#include "gpu/cudnn/branches.h"

typedef struct {
  const FbProgram *form;
  gboolean *is_done; /* for each primitive */
  guint count, limit;
} Search;

static gboolean
is_ready (const Search *s, const FbPrim *prim)
{
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbPrim *maker = prim->operands[slot] ? prim->operands[slot]->prim : NULL;

    if (maker && !fb_prim_is_source (maker) && !s->is_done[maker->id])
      return FALSE;
  }
  return !fb_prim_is_source (prim);
}

/* Each set is met once, by adding its members in the program's order. */
static void
search (Search *s, guint first)
{
  s->count++;
  for (guint i = first; i < s->form->prims->len && s->count <= s->limit; i++)
    if (is_ready (s, s->form->prims->pdata[i])) {
      s->is_done[i] = TRUE;
      search (s, i + 1);
      s->is_done[i] = FALSE;
    }
}

guint
fb_count_partial_runs (const FbProgram *form, guint limit)
{
  g_autofree gboolean *is_done = g_new0 (gboolean, form->prims->len + 1);
  Search s = { form, is_done, 0, limit };

  search (&s, 0);
  return s.count;
}
