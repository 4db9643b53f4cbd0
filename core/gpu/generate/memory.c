/* Loads and stores. The cells that a thread touches at known distances from one aligned address
 * move together, in words of up to 16 bytes. */
#include "gpu/generate/emit.h"

#define WHOLE "%" G_GINT64_FORMAT
#define WORD_BYTES 16

/* An offset, as a part that the thread works out and a constant. */
typedef struct {
  const FbIndex *base;
  gint64 shift;
  gint64 word; /* the most cells that one access at a multiple of it can take */
  const char *cell;
} Place;

/* A word that is loaded. Its line is written last, when it is known how much of it is used. */
typedef struct {
  struct {
    const char *pointer, *guard;
    gint64 shift;
  } key;
  const char *name;
  FbDtype dtype;
  guint line;
  gint64 first, last;
} Packet;

int
fb_input_slot (const FbProgram *program, const FbValue *value)
{
  guint slot;

  return g_ptr_array_find (program->inputs, value, &slot) ? (int)slot : -1;
}

static Place
locate (const FbType *type, int alignment, const FbCoordinates *c)
{
  const FbIndex *offset = fb_coordinates_offset (c, type);
  gint64 sizes = fb_index_grain (offset) | MAX (alignment * 8 / fb_dtype_bits (type->dtype), 1);

  return (Place){ fb_index_scale (offset, 1, -offset->constant), offset->constant, sizes & -sizes };
}

static const char *
write_dtype (FbEmitter *e, FbDtype dtype)
{
  return fb_write_constant (e->w, "FB_", fb_dtype_name (dtype));
}

static const char *
pointer_to (FbEmitter *e, FbDtype dtype, const char *argument, const FbIndex *base)
{
  if (fb_dtype_is_packed (dtype))
    return fb_write_let (e->w, "auto", "FbNibbles{ %s, Signed (%s) }", argument,
                         fb_write_index (e->w, base));
  return fb_write_let (e->w, "auto", "(FbCell<%s>::Type *) %s + Signed (%s)",
                       write_dtype (e, dtype), argument, fb_write_index (e->w, base));
}

static Packet *
find_packet (FbEmitter *e, const Packet *model)
{
  Packet *packet = fb_writer_recall (e->w, &model->key, sizeof model->key);

  if (!packet) {
    packet = fb_writer_own (e->w, g_memdup2 (model, sizeof *model));
    packet->name = fb_write_name (e->w);
    packet->line = e->w->lines->len;
    g_ptr_array_add (e->w->lines, NULL);
    g_ptr_array_add (e->packets, packet);
    fb_writer_remember (e->w, &packet->key, sizeof packet->key, packet);
  }
  packet->first = MIN (packet->first, model->first);
  packet->last = MAX (packet->last, model->last);
  return packet;
}

FbCells
fb_emit_load (FbEmitter *e, const FbValue *input, const FbPoint *tile)
{
  FbDtype dtype = input->type.dtype;
  const char *argument = fb_write_text (e->w, "args.in[%d]", fb_input_slot (e->program, input));
  const char *type = fb_arithmetic_type (input->type.dtype);
  FbCells cells = fb_emit_cells (e);

  /* All loads come before the first use of any. */
  FB_EACH_POINT (i, e)
  {
    if (tile[i].guard == fb_never) {
      cells[i] = "0";
      continue;
    }

    Place place = locate (&input->type, input->prim->alignment, &tile[i].c);
    gint64 start = fb_floor_div (place.shift, place.word) * place.word, at = place.shift - start;
    Packet model = { { pointer_to (e, dtype, argument, place.base), tile[i].guard, start },
                     .dtype = dtype,
                     .first = at,
                     .last = at };

    cells[i] =
      fb_write_text (e->w, "%s.cell<%s, " WHOLE "> ()", find_packet (e, &model)->name, type, at);
  }
  FB_EACH_POINT (i, e)
  cells[i] = fb_write_let (e->w, type, "%s", cells[i]);
  return cells;
}

void
fb_emit_packets (FbEmitter *e)
{
  FB_EACH (Packet, packet, e->packets) {
    gint64 count = 1;

    while (packet->first / count != packet->last / count)
      count *= 2;
    e->w->lines->pdata[packet->line] = (gpointer)fb_write_text (
      e->w, "const FbLoaded%s<%s, " WHOLE ", " WHOLE "> %s (%s + " WHOLE ", %s);",
      fb_dtype_is_packed (packet->dtype) ? "Nibbles" : "", write_dtype (e, packet->dtype),
      packet->first / count * count, count, packet->name, packet->key.pointer, packet->key.shift,
      packet->key.guard ? packet->key.guard : "true");
  }
}

static const Place *
find_place (const FbEmitter *e, const Place *places, const FbIndex *base, gint64 shift)
{
  FB_EACH_POINT (i, e)
  if (places[i].base == base && places[i].shift == shift)
    return &places[i];
  return NULL;
}

/* The cells of the largest whole word that holds @place. */
static gint64
whole_word (const FbEmitter *e, const Place *places, const Place *place)
{
  for (gint64 count = place->word;; count /= 2) {
    gint64 start = fb_floor_div (place->shift, count) * count, found = 0;

    while (found < count && find_place (e, places, place->base, start + found))
      found++;
    if (found == count)
      return count;
  }
}

void
fb_emit_store (FbEmitter *e, guint result, const FbPoint *tile, const char *condition)
{
  const FbValue *value = fb_program_result (e->program, result);
  FbDtype dtype = value->type.dtype;
  const char *type = fb_arithmetic_type (value->prim->compute);
  gboolean is_computed = value->prim->kind != FB_PRIM_INPUT && value->prim->kind != FB_PRIM_VIEW;
  g_autofree Place *places = g_new0 (Place, e->n_points);
  FbCells cells = fb_emit_value (e, value, tile);

  FB_EACH_POINT (i, e)
  {
    places[i] = locate (&value->type, WORD_BYTES, &tile[i].c);
    /* The store rounds too. */
    places[i].cell = is_computed ? g_hash_table_lookup (e->unrounded, cells[i]) : cells[i];
  }
  for (const Place *place = places; place < places + e->n_points; place++) {
    gint64 count = whole_word (e, places, place);
    g_autoptr (GString) list = g_string_new (NULL);

    if (place->shift % count || place != find_place (e, places, place->base, place->shift))
      continue;
    for (gint64 k = 0; k < count; k++)
      g_string_append_printf (list, "%s, ",
                              find_place (e, places, place->base, place->shift + k)->cell);

    const char *pointer =
      pointer_to (e, dtype, fb_write_text (e->w, "args.out[%u]", result), place->base);
    if (fb_dtype_is_packed (dtype))
      fb_write_line (e->w, "if (%s) fb_store_nibbles<%s, %s, " WHOLE "> (%s + " WHOLE ", { %s});",
                     condition ? condition : "true", write_dtype (e, dtype), type, count, pointer,
                     place->shift, list->str);
    else
      fb_write_line (e->w, "if (%s) fb_store<%s, 1, 16, %s, " WHOLE "> (%s, " WHOLE ", { %s});",
                     condition ? condition : "true", write_dtype (e, dtype), type, count, pointer,
                     place->shift, list->str);
  }
}
