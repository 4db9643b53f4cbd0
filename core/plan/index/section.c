#include "plan/index/section.h"

#include "plan/index/survey.h"

/* A concat of more parts is written part by part, since each cell would test for every part. */
#define MAX_TESTED_PARTS 4

gboolean
fb_prim_is_generated (const FbPrim *prim)
{
  if (prim->kind == FB_PRIM_CONV)
    return prim->operands[1]->type.shape[1] == 1 && prim->params.conv.groups > 1;
  return !fb_prim_is_product (prim) && fb_prim_traits (prim->kind)->family != FB_FAMILY_OWN
         && !fb_prim_is_composite (prim);
}

const FbAccess *
fb_section_lead (const FbSection *section)
{
  const FbAccess *lead = (FbAccess *)section->accesses->data;

  /* Loads come last, and win a tie. */
  for (FB_IN (FbAccess, access, section->accesses))
    lead = access->bytes >= lead->bytes ? access : lead;
  return lead;
}

gint64
fb_section_row_length (const FbSection *section)
{
  gint64 length = 1;

  for (int axis = 0; axis < section->anchor->type.rank; axis++)
    length *= section->row_axes >> axis & 1 ? section->anchor->type.shape[axis] : 1;
  return length;
}

static gboolean
is_placed (const FbCoordinates *places, const FbValue *value)
{
  return places[value->id].at[0] != NULL;
}

/* Carries a place from the operand @x to the output @y or back, if their cells pair off. */
static gboolean
carry (FbCoordinates *places, const FbValue *x, const FbValue *y)
{
  const FbPrim *prim = y->prim;
  gboolean forwards = is_placed (places, x);
  const FbValue *from = forwards ? x : y, *to = forwards ? y : x;

  if (forwards == is_placed (places, y))
    return FALSE;
  if (fb_type_count (&x->type) != fb_type_count (&y->type)
      && !(forwards && fb_prim_is_row (prim) && x == prim->operands[0]))
    return FALSE;

  if (prim->kind == FB_PRIM_POINTWISE || fb_prim_is_row (prim))
    places[to->id] = fb_coordinates_align (&places[from->id], &from->type, &to->type);
  else if (prim->kind != FB_PRIM_VIEW)
    return FALSE;
  else if (prim->params.view.kind == FB_VIEW_RESHAPE || prim->params.view.kind == FB_VIEW_TRANSPOSE)
    places[to->id] =
      (forwards ? fb_coordinates_in_view : fb_coordinates_of_source) (prim, &places[from->id]);
  return is_placed (places, to);
}

static void
spread (const FbProgram *program, FbCoordinates *places)
{
  for (gboolean has_news = TRUE; has_news;) {
    has_news = FALSE;
    for (guint i = 0, n = program->values->len; i < 2 * n; i++) {
      const FbValue *y = program->values->pdata[i < n ? i : 2 * n - 1 - i];

      for (int slot = 0; slot < y->prim->n_operands; slot++)
        has_news |= y->prim->operands[slot] && carry (places, y->prim->operands[slot], y);
    }
  }
}

static void
place_part (const FbSection *section, FbCoordinates *places)
{
  const FbValue *whole =
    fb_program_result (section->program, g_array_index (section->results, guint, 0));
  int axis = whole->prim->params.axis;
  gint64 start = 0;

  for (int slot = 0; slot < section->part; slot++)
    start += whole->prim->operands[slot]->type.shape[axis];
  places[whole->id] = places[section->anchor->id];
  places[whole->id].at[axis] = fb_index_scale (places[whole->id].at[axis], 1, start);
}

FbCoordinates *
fb_section_place (const FbSection *section, const FbCoordinates *c)
{
  const FbProgram *program = section->program;
  FbCoordinates *places = g_new0 (FbCoordinates, program->values->len);

  places[section->anchor->id] = *c;
  if (section->part >= 0) {
    place_part (section, places);
    return places;
  }
  spread (program, places);
  /* What only a broadcast leads to. */
  FB_EACH (FbValue, value, program->values)
    if (!is_placed (places, value) && fb_type_same_shape (&value->type, &section->anchor->type)) {
      places[value->id] = *c;
      spread (program, places);
    }
  return places;
}

static void
section_free (gpointer data)
{
  FbSection *section = data;

  g_ptr_array_unref (section->rows);
  g_array_unref (section->results);
  g_array_unref (section->accesses);
  g_free (section);
}

static FbSection *
add_section (GPtrArray *sections, const FbProgram *program, const FbValue *anchor, guint row_axes)
{
  FbSection section = { program,
                        anchor,
                        row_axes,
                        g_ptr_array_new (),
                        g_array_new (FALSE, FALSE, sizeof (guint)),
                        .part = -1,
                        .accesses = g_array_new (FALSE, FALSE, sizeof (FbAccess)) };

  g_ptr_array_add (sections, g_memdup2 (&section, sizeof section));
  return sections->pdata[sections->len - 1];
}

/* Leaves @section as it was if it cannot store that result too. */
static gboolean
add_result (FbSection *section, guint result)
{
  g_array_append_val (section->results, result);
  if (fb_section_survey (section))
    return TRUE;
  g_array_set_size (section->results, section->results->len - 1);
  if (section->results->len)
    fb_section_survey (section);
  return FALSE;
}

/* Whether neighbours in memory of a tensor as large as the space are neighbours along none of the
 * space's axes, so that no schedule could coalesce its loads. */
static gboolean
has_scattered_access (const FbSection *section)
{
  const FbType *space = &section->anchor->type;

  for (FB_IN (FbAccess, access, section->accesses)) {
    gboolean is_near = access->bytes < (double)fb_type_count (space) * access->cell_bytes;

    for (int axis = 0; axis < space->rank; axis++)
      is_near |= space->shape[axis] > 1 && access->strides[axis] > 0 && access->strides[axis] < 3;
    if (!is_near)
      return TRUE;
  }
  return FALSE;
}

/* A reshape may merge the axes that a transpose has swapped. The space from before it keeps them
 * apart. */
static void
refine_space (FbSection *section)
{
  const FbValue *first = section->anchor;

  if (!has_scattered_access (section))
    return;
  FB_EACH (FbPrim, prim, section->program->prims) {
    if (prim->kind != FB_PRIM_VIEW || prim->params.view.kind != FB_VIEW_RESHAPE
        || fb_type_count (&prim->operands[0]->type) != fb_type_count (&first->type))
      continue;
    section->anchor = prim->operands[0];
    if (fb_section_survey (section) && !has_scattered_access (section))
      return;
  }
  if (section->anchor != first) {
    section->anchor = first;
    fb_section_survey (section);
  }
}

/* @first_row is the first row primitive that the result needs, or NULL. */
static gboolean
assign (GPtrArray *sections, const FbProgram *program, guint result, const FbPrim *first_row)
{
  const FbValue *value = fb_program_result (program, result);
  const FbPrim *prim = value->prim;

  if (!first_row && prim->kind == FB_PRIM_CONCAT && prim->n_operands > MAX_TESTED_PARTS) {
    for (int slot = 0; slot < prim->n_operands; slot++) {
      FbSection *section = add_section (sections, program, prim->operands[slot], 0);

      section->part = slot;
      add_result (section, result);
    }
    return TRUE;
  }
  FB_EACH (FbSection, section, sections)
    if (section->part < 0 && add_result (section, result))
      return TRUE;
  return add_result (
    first_row ? add_section (sections, program, first_row->operands[0], first_row->params.row.axes)
              : add_section (sections, program, value, 0),
    result);
}

GPtrArray *
fb_sections_new (const FbProgram *program)
{
  g_autoptr (GPtrArray) sections = g_ptr_array_new_with_free_func (section_free);
  g_autofree const FbPrim **first_rows = g_new0 (const FbPrim *, program->prims->len);

  FB_EACH (FbPrim, prim, program->prims) {
    const FbPrim **first = &first_rows[prim->id];

    if (!fb_prim_is_generated (prim))
      return NULL;
    *first = fb_prim_is_row (prim) ? prim : NULL;
    for (int slot = 0; slot < prim->n_operands; slot++) {
      const FbPrim *row = prim->operands[slot] ? first_rows[prim->operands[slot]->prim->id] : NULL;

      if (row && (!*first || row->id < (*first)->id))
        *first = row;
    }
  }
  /* Those that need rows have no choice of space, so they come first. */
  for (int needs_rows = 1; needs_rows >= 0; needs_rows--)
    for (guint i = 0; i < program->results->len; i++) {
      const FbPrim *first_row = first_rows[fb_program_result (program, i)->prim->id];

      if ((first_row != NULL) == needs_rows && !assign (sections, program, i, first_row))
        return NULL;
    }
  FB_EACH (FbSection, section, sections)
    if (!section->rows->len && !section->row_axes && section->part < 0 && section->taps == 1)
      refine_space (section);
  return g_steal_pointer (&sections);
}
