#include "generate.h"

#include "maker.h"

#define MAX_NODES 15
#define MAX_ELEMENTS 20000

int
fb_roll (FbMaker *m, int low, int high)
{
  return g_rand_int_range (m->rand, low, high + 1);
}

gboolean
fb_chance (FbMaker *m, double probability)
{
  return g_rand_double (m->rand) < probability;
}

gint64
fb_roll_extent (FbMaker *m)
{
  return m->aligned ? FB_PICK (m, 8, 16, 16, 32, 64) : FB_PICK (m, 1, 2, 3, 4, 5, 7, 8, 13, 16, 33);
}

FbDtype
fb_roll_dtype (FbMaker *m)
{
  return fb_chance (m, m->aligned ? 0.95 : 0.8) ? m->dtype
                                                : (FbDtype)fb_roll (m, 0, FB_N_DTYPES - 1);
}

FbDraft
fb_draft (const char *op)
{
  return (FbDraft){ fb_op_find (op), json_object_new () };
}

/* Outputs whose gradient goes to whichever cell is the largest. */
static const char *const extremes[] = { "max", "sum_exp", "amax", "amax_s", "amax_o", NULL };

FbMade
fb_add (FbMaker *m, FbDraft *draft)
{
  g_autofree char *id = g_strdup_printf ("n%u", json_array_get_length (m->nodes));
  FbOperand in[G_N_ELEMENTS (draft->in)], out[FB_MAX_OUTPUTS];
  FbOpNode node = { draft->op, id, draft->attrs, .inputs = in, .n_inputs = G_N_ELEMENTS (in) };
  JsonObject *wires = json_object_new ();
  gboolean exact = TRUE, shape_only = g_str_equal (draft->op->name, "index");

  gboolean rough = fb_draft_is_rough (draft);

  for (int slot = 0; slot < node.n_inputs; slot++) {
    in[slot] = draft->in[slot].operand;
    rough |= draft->in[slot].rough;
    if (draft->in[slot].source[0]) {
      g_autofree char *port = fb_port_name (draft->op->inputs, slot);

      fb_json_set (wires, port, fb_json_string (draft->in[slot].source));
      exact &= draft->in[slot].exact || shape_only;
    }
  }

  g_autoptr (FbDiagnostic) problem = fb_op_infer (&node, out);
  gboolean real = fb_dtype_is_float (out[0].type.dtype);
  m->spoilt |= problem || fb_type_count (&out[0].type) > MAX_ELEMENTS || (!real && !exact);
  exact = exact && (!real || fb_draft_keeps_exact (draft, out[0].type.dtype));
  json_array_add_object_element (
    m->nodes,
    fb_json_object ("id", fb_json_string (id), "op", fb_json_string (draft->op->name), "inputs",
                    fb_json_from_object (wires), "attrs", fb_json_from_object (draft->attrs),
                    "note", exact ? fb_json_string ("exact") : NULL, NULL));

  /* Something to go on with, until the spoilt nodes are taken back. */
  FbMade made = { "none", { FB_TYPE (FB_F32, 1) } };
  for (int slot = fb_port_count (draft->op->outputs) - 1; slot >= 0; slot--)
    if (out[slot].type.rank && (exact || fb_dtype_is_float (out[slot].type.dtype))) {
      made = (FbMade){ .operand = out[slot], .exact = exact };
      made.rough = rough || g_strv_contains (extremes, draft->op->outputs[slot].name);
      g_snprintf (made.source, sizeof made.source, "%s:%s", id, draft->op->outputs[slot].name);
      g_array_append_val (m->values, made);
    }
  return made;
}

/* A layout, or strides with gaps in a shuffled order of axes. */
static void
roll_placement (FbMaker *m, const FbType *type, JsonObject *attrs)
{
  gint64 strides[FB_MAX_RANK] = { 0 }, next = FB_PICK (m, 1, 1, 2);

  if (fb_chance (m, 0.6)) {
    fb_json_set (attrs, "layout",
                 fb_json_string (fb_layout_name (fb_roll (m, 0, type->rank < 3 ? 1 : 2))));
    return;
  }
  for (int left = type->rank, axis; left > 0; left--) {
    do
      axis = fb_roll (m, 0, type->rank - 1);
    while (strides[axis]);
    strides[axis] = next;
    next = next * type->shape[axis] + FB_PICK (m, 0, 0, 1, 8);
  }
  fb_json_set (attrs, "strides", fb_json_ints (strides, type->rank));
}

FbMade
fb_make_input (FbMaker *m, FbType type, FbLayout native, JsonObject *fill)
{
  FbDraft input = fb_draft ("input");
  gboolean sliced = !fill && fb_chance (m, 0.08);
  int axis = fb_roll (m, 0, type.rank - 1),
      start = m->aligned ? FB_PICK (m, 1, 8, 8) : fb_roll (m, 1, 3);

  type.shape[axis] += sliced ? start : 0;
  if (!fill && (type.dtype == FB_I8 || type.dtype == FB_I32 || type.dtype == FB_I64))
    fill = fb_json_object ("kind", fb_json_string ("uniform"), "low", fb_json_int (-4), "high",
                           fb_json_int (5), NULL);
  fb_json_set (input.attrs, "dtype", fb_json_string (fb_dtype_name (type.dtype)));
  fb_json_set (input.attrs, "shape", fb_json_ints (type.shape, type.rank));
  fb_json_set (input.attrs, "fill", fb_json_from_object (fill));
  fb_json_set (input.attrs, "weight", m->values->len % 3 == 1 ? fb_json_bool (TRUE) : NULL);
  if (fb_chance (m, m->aligned ? 0.1 : 0.5))
    roll_placement (m, &type, input.attrs);
  else if (m->aligned && native != FB_ROW_MAJOR)
    fb_json_set (input.attrs, "layout", fb_json_string (fb_layout_name (native)));

  FbMade made = fb_add (m, &input);
  if (!sliced)
    return made;

  FbDraft slice = fb_draft ("slice");
  slice.in[0] = made;
  for (int i = 0; i <= axis; i++)
    fb_json_push (slice.attrs, "slices",
                  i < axis ? fb_json_null ()
                           : fb_json_ints ((gint64[]){ start, type.shape[axis] }, 2));
  return fb_add (m, &slice);
}

FbMade
fb_make_operand (FbMaker *m, FbType type, FbLayout native)
{
  for (guint i = 0; i < m->values->len; i++) {
    FbMade *made = &g_array_index (m->values, FbMade, i);

    if (fb_type_same_shape (&made->operand.type, &type) && fb_chance (m, 0.3))
      return *made;
  }
  return fb_make_input (m, type, native, NULL);
}

static FbMade
reshape_to (FbMaker *m, FbMade x, int rank)
{
  FbDraft reshape = fb_draft ("reshape");
  const FbType *from = &x.operand.type;
  gint64 shape[FB_MAX_RANK] = { 1, 1, 1, 1, 1, 1, 1, 1 };

  for (int i = 1; i < rank && i <= from->rank; i++)
    shape[rank - i] = from->shape[from->rank - i];
  shape[0] = -1;
  reshape.in[0] = x;
  fb_json_set (reshape.attrs, "shape", fb_json_ints (shape, rank));
  return fb_add (m, &reshape);
}

FbMade
fb_make_subject (FbMaker *m, int low, int high, gboolean exact, FbLayout native)
{
  int rank = FB_PICK (m, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 7, 8), count = (int)m->values->len;
  FbType type = { fb_roll_dtype (m), CLAMP (rank, low, high) };

  for (int attempt = 0; count > 0 && attempt < 4; attempt++) {
    int at = attempt == 0 && fb_chance (m, 0.8) ? count - 1 : fb_roll (m, 0, count - 1);
    FbMade made = g_array_index (m->values, FbMade, at);
    int own = made.operand.type.rank;

    if (made.exact || !exact)
      return own >= low && own <= high ? made : reshape_to (m, made, CLAMP (own, low, high));
  }
  for (int i = type.rank - 1, room = 4096; i >= 0; i--) {
    gint64 extent = fb_roll_extent (m);

    if (i < type.rank - 3 || (i == 0 && type.rank == 3) || extent > room)
      extent = fb_roll (m, 1, 2 + (room > 64));
    type.shape[i] = extent;
    room /= (int)extent;
  }
  return fb_make_input (m, type, native, NULL);
}

static const FbOp *
roll_op (FbMaker *m, int index)
{
  static const char *const common[] = {
    "matmul",    "matmul",   "matmul_fp8",     "moe_grouped_matmul",
    "softmax",   "resample", "resample",       "slice",
    "reduce",    "conv",     "conv_transpose", "sdpa",
    "add",       "mul",      "relu",           "cast",
    "transpose", "select",   "sdpa_fp8",       "grad",
    "grad",      "grad",
  };
  int count = 1;

  if (index < 0 && fb_chance (m, 0.45))
    return fb_op_find (common[fb_roll (m, 0, G_N_ELEMENTS (common) - 1)]);
  /* detach, the last op, takes turns with identity. */
  while (fb_ops[count + 1])
    count++;

  const FbOp *op = fb_ops[index < 0 ? fb_roll (m, 0, count - 1) : index % count];
  if (g_str_equal (op->name, "identity") && m->values->len % 2)
    return fb_ops[count];
  return op->inputs->name && op->outputs->name ? op : roll_op (m, -1);
}

static void
grow (FbMaker *m, const FbOp *op)
{
  guint n_nodes = json_array_get_length (m->nodes), n_values = m->values->len;
  FbDraft draft = fb_draft (op->name);

  m->spoilt = FALSE;
  fb_fill_draft (m, &draft);
  fb_add (m, &draft);
  if (!m->spoilt && json_array_get_length (m->nodes) <= MAX_NODES)
    return;
  g_array_set_size (m->values, n_values);
  while (json_array_get_length (m->nodes) > n_nodes)
    json_array_remove_element (m->nodes, n_nodes);
}

static gboolean
is_read (const FbMaker *m, const char *source)
{
  FB_JSON_EACH_OBJECT (node, m->nodes)
    FB_JSON_EACH_MEMBER (port, wire, fb_json_get_object (node, "inputs"))
      if (g_str_equal (fb_json_as_string (wire, ""), source))
        return TRUE;
  return FALSE;
}

/* The first node, if it is an input that @next could follow. */
static const char *
find_updated (const FbMaker *m, const FbType *next)
{
  JsonObject *first = json_array_get_object_element (m->nodes, 0);
  const FbType *old = &g_array_index (m->values, FbMade, 0).operand.type;

  return g_str_equal (fb_json_get_string (first, "op", ""), "input") && old->dtype == next->dtype
             && fb_type_same_shape (old, next)
           ? fb_json_get_string (first, "id", NULL)
           : NULL;
}

/* Without these, the results are the first outputs that nothing reads. */
static void
add_outputs (FbMaker *m)
{
  for (guint i = m->values->len; i-- > 0 && json_array_get_length (m->nodes) < MAX_NODES;) {
    FbMade made = g_array_index (m->values, FbMade, i);

    if (is_read (m, made.source) && fb_chance (m, 0.92))
      continue;

    FbDraft output = fb_draft ("output");
    output.in[0] = made;
    if (fb_chance (m, 0.25))
      roll_placement (m, &made.operand.type, output.attrs);
    if (i + 1 == m->values->len)
      fb_json_set (output.attrs, "updates", fb_json_string (find_updated (m, &made.operand.type)));
    fb_add (m, &output);
  }
}

JsonObject *
fb_random_graph (GRand *rand, guint number)
{
  g_autoptr (GArray) values = g_array_new (FALSE, FALSE, sizeof (FbMade));
  FbMaker m = { rand, json_array_new (), values };
  gboolean with_outputs = fb_chance (&m, 0.5);
  guint wanted = fb_roll (&m, 3, with_outputs ? 11 : MAX_NODES);

  m.aligned = fb_chance (&m, 0.5);
  m.dtype = FB_PICK (&m, FB_BF16, FB_BF16, FB_F16, FB_F32, FB_F32, FB_F32);
  if (!m.aligned && fb_chance (&m, 0.5))
    m.dtype = fb_roll (&m, 0, FB_N_DTYPES - 1);
  for (int attempt = 0; attempt < 3 && json_array_get_length (m.nodes) == 0; attempt++)
    grow (&m, roll_op (&m, (int)number));
  while (json_array_get_length (m.nodes) < wanted)
    grow (&m, roll_op (&m, -1));
  if (with_outputs)
    add_outputs (&m);
  return fb_json_object ("fuseboard", fb_json_int (1), "seed", fb_json_int (number), "tf32",
                         fb_json_bool (fb_chance (&m, 0.6)), "nodes", fb_json_from_array (m.nodes),
                         NULL);
}
