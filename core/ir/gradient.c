/* The reverse pass. */
#include "ir/backward.h"
#include "ir/builder-private.h"
#include "ir/gradient-rules.h"

/* What the pass knows of one value. */
typedef struct {
  gboolean carries;       /* it is a float, or an integer that stands for one */
  FbValue *sum;           /* of what has reached it so far, or NULL */
  GArray *pieces;         /* of FbPiece: what has come through slices, and is not in @sum yet */
  const char *last_node;  /* that a piece came from */
  FbDtype wide;           /* that of the nearest wire towards y that is a wide float */
  const FbPrim *obstacle; /* a primitive without a gradient between it and y */
} Adjoint;

typedef struct {
  FbValue *y, *dy;
  Adjoint *adjoints; /* by id, for the values that there were when it began */
  guint n_values;
} Pass;

static void
pass_free (gpointer data)
{
  Pass *pass = data;

  g_free (pass->adjoints);
  g_free (pass);
}

FbValue *
fb_set_surrogate (FbBuilder *b, FbValue *value, FbValue *surrogate)
{
  g_assert (!surrogate || surrogate->prim->id < value->prim->id);
  if (!b->surrogates)
    b->surrogates = g_hash_table_new (NULL, NULL);
  g_hash_table_insert (b->surrogates, value, surrogate);
  return value;
}

FbValue *
fb_detach (FbBuilder *b, FbValue *x)
{
  return fb_set_surrogate (b, fb_unary (b, FB_FN_IDENTITY, x), NULL);
}

static gboolean
find_surrogate (FbBuilder *b, const FbValue *value, FbValue **surrogate)
{
  return b->surrogates
         && g_hash_table_lookup_extended (b->surrogates, value, NULL, (gpointer *)surrogate);
}

gboolean
fb_is_wide_float (FbDtype dtype)
{
  return fb_dtype_is_float (dtype) && fb_dtype_bits (dtype) >= 16;
}

FbValue *
fb_stored (FbBuilder *b, FbValue *value)
{
  GPtrArray *prims = b->program->prims;

  for (guint i = value->prim->id + 1; i < prims->len; i++) {
    const FbPrim *prim = prims->pdata[i];
    FbValue *copy = prim->outputs[0];

    if (prim->node != value->prim->node)
      break;
    if (prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_IDENTITY
        && prim->operands[0] == value && fb_is_wide_float (copy->type.dtype) && !copy->rounded
        && copy->type.dtype != value->type.dtype)
      return copy;
  }
  return value;
}

FbValue *
fb_sum_to (FbBuilder *b, FbValue *x, const FbType *type)
{
  int added = x->type.rank - type->rank;
  guint axes = 0;

  for (int axis = 0; axis < x->type.rank; axis++)
    if (x->type.shape[axis] > 1 && (axis < added || type->shape[axis - added] == 1))
      axes |= 1U << axis;
  if (axes)
    x = fb_reduce (b, FB_REDUCE_SUM, x, axes);
  /* Narrowed before the view, whose source would else lie in memory in the wide dtype. */
  if (axes && fb_is_wide_float (type->dtype))
    x = fb_convert (b, x, type->dtype, FALSE);
  return fb_shaped (b, x, type->rank, type->shape);
}

/* FALSE if @prim has no gradient. */
static gboolean
apply_rule (FbBuilder *b, const FbPrim *prim, FbValue *const *d, FbDtype wide, FbValue **grads)
{
  switch (prim->kind) {
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
  case FB_PRIM_INDEX:
    break;
  case FB_PRIM_VIEW:
    fb_view_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_POINTWISE:
    fb_pointwise_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_REDUCE:
    fb_reduce_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_SOFTMAX:
    fb_softmax_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_MATMUL:
    fb_matmul_gradients (b, prim, d, wide, grads);
    break;
  case FB_PRIM_CONCAT:
    fb_concat_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_GATHER:
    fb_gather_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_GATHER_ELEMENTS:
    fb_gather_elements_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_SCATTER:
    fb_scatter_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_SCAN:
    fb_scan_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_SORT:
  case FB_PRIM_ROUTING:
    fb_choice_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_NORM:
  case FB_PRIM_NORM_TRAINING:
    fb_norm_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_GROUPED_MATMUL:
    fb_grouped_matmul_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_GROUPED_WEIGHTS:
    fb_grouped_weights_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONV_WEIGHTS:
    fb_conv_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_POOL:
    fb_pool_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_INTERPOLATE:
    fb_interpolate_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_ATTENTION:
    for (int slot = FB_ATTENTION_MAX; slot < prim->n_outputs; slot++)
      if (d[slot])
        return FALSE;
    fb_attention_gradients (b, prim, d, grads);
    break;
  case FB_PRIM_ATTENTION_BACKWARD:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
  case FB_PRIM_BITCAST:
    return FALSE;
  }
  return TRUE;
}

/* An integer carries a gradient from a surrogate on, through whatever computes with it. It does
 * from a float's bits too, so that the bitcast is found and refused. */
static void
find_carriers (FbBuilder *b, Pass *pass)
{
  FB_EACH (FbValue, value, b->program->values) {
    const FbPrim *prim = value->prim;
    FbDtype dtype = value->type.dtype;
    FbValue *surrogate = NULL;
    gboolean carries =
      fb_dtype_is_float (dtype) || (find_surrogate (b, value, &surrogate) && surrogate);

    for (int slot = 0; dtype != FB_BOOL && value == prim->outputs[0] && slot < prim->n_operands;
         slot++) {
      const FbValue *x = prim->operands[slot];

      carries |= x && pass->adjoints[x->id].carries
                 && (!fb_dtype_is_float (x->type.dtype) || prim->kind == FB_PRIM_BITCAST);
    }
    pass->adjoints[value->id].carries = carries;
  }
}

/* A gradient has the dtype of its value, as in PyTorch. But 16 bits are not widened to f32, which
 * adds nothing, and that of FP8 or an integer stays wide, since it is not scaled to fit. */
static FbValue *
settle (FbBuilder *b, FbValue *gradient, FbDtype dtype)
{
  gboolean would_widen = dtype == FB_F32 && gradient->type.dtype != FB_F64;

  return fb_is_wide_float (dtype) && !would_widen ? fb_convert (b, gradient, dtype, FALSE)
                                                  : gradient;
}

static void
accumulate (FbBuilder *b, Adjoint *adjoint, const FbValue *value, FbValue *gradient)
{
  FbDtype dtype = value->type.dtype;

  g_assert (fb_type_same_shape (&gradient->type, &value->type));
  adjoint->sum = settle (b, fb_sum_of (b, adjoint->sum, settle (b, gradient, dtype)), dtype);
}

/* Of @x, which has a part in what @from is the adjoint of. NULL if no gradient can go there. */
static Adjoint *
reach (Pass *pass, const FbValue *x, const Adjoint *from)
{
  Adjoint *adjoint = x ? &pass->adjoints[x->id] : NULL;

  if (!adjoint || !adjoint->carries)
    return NULL;
  adjoint->wide = x->port && fb_is_wide_float (x->type.dtype) ? x->type.dtype : from->wide;
  adjoint->obstacle = adjoint->obstacle ? adjoint->obstacle : from->obstacle;
  return adjoint;
}

/* Slices of one tensor mostly lie side by side, and their gradients then need no zeros. */
static void
add_piece (Pass *pass, const FbPrim *slice, int axis, const Adjoint *from)
{
  Adjoint *adjoint = reach (pass, slice->operands[0], from);
  FbPiece piece = { from->sum, axis, slice->params.view.start[axis] };

  if (!adjoint)
    return;
  if (!adjoint->pieces)
    adjoint->pieces = g_array_new (FALSE, FALSE, sizeof (FbPiece));
  g_array_append_val (adjoint->pieces, piece);
  adjoint->last_node = slice->node;
}

/* Completes the adjoint of @value, whose readers have all had their turn. NULL if its primitive has
 * nothing to hand on. */
static const Adjoint *
complete (FbBuilder *b, Pass *pass, const FbValue *value)
{
  Adjoint *adjoint = &pass->adjoints[value->id], *next;
  FbValue *surrogate;

  if (adjoint->pieces) {
    fb_builder_set_node (b, adjoint->last_node);
    accumulate (b, adjoint, value, fb_join_pieces (b, adjoint->pieces, &value->type));
    g_clear_pointer (&adjoint->pieces, g_array_unref);
  }
  if (!adjoint->sum && !adjoint->obstacle)
    return NULL;
  fb_builder_set_node (b, value->prim->node);
  if (!find_surrogate (b, value, &surrogate))
    return adjoint;
  next = reach (pass, surrogate, adjoint);
  if (next && adjoint->sum)
    accumulate (b, next, surrogate, adjoint->sum);
  return NULL;
}

static void
step_back (FbBuilder *b, Pass *pass, const FbPrim *prim)
{
  g_autofree FbValue **d = g_new0 (FbValue *, prim->n_outputs + prim->n_operands);
  FbValue **grads = d + prim->n_outputs;
  int cut_axis = prim->kind == FB_PRIM_VIEW ? fb_view_cut_axis (prim) : -1;
  Adjoint from = { 0 };

  for (int slot = prim->n_outputs; slot-- > 0;) {
    const Adjoint *own = prim->outputs[slot] ? complete (b, pass, prim->outputs[slot]) : NULL;

    if (own) {
      d[slot] = own->sum;
      from.sum = own->sum ? own->sum : from.sum;
      from.obstacle = own->obstacle ? own->obstacle : from.obstacle;
      from.wide = own->wide;
    }
  }
  fb_builder_set_node (b, prim->node);
  if (from.sum && cut_axis >= 0)
    add_piece (pass, prim, cut_axis, &from);
  else if (from.sum && !apply_rule (b, prim, d, from.wide, grads))
    from.obstacle = prim;
  for (int slot = 0; slot < prim->n_operands; slot++) {
    FbValue *x = prim->operands[slot];
    Adjoint *adjoint = grads[slot] || from.obstacle ? reach (pass, x, &from) : NULL;

    if (adjoint && grads[slot])
      accumulate (b, adjoint, x, grads[slot]);
  }
}

static Pass *
run_pass (FbBuilder *b, FbValue *y, FbValue *dy)
{
  Pass *pass = g_new (Pass, 1);
  FbDtype wide = fb_is_wide_float (y->type.dtype) ? y->type.dtype : FB_BF16;
  const char *asker = b->node;
  FbValue *seed;

  *pass = (Pass){ y, dy, g_new0 (Adjoint, b->program->values->len), b->program->values->len };
  find_carriers (b, pass);
  seed = dy ? dy : fb_real (b, wide, 1);
  if (!fb_dtype_is_float (seed->type.dtype))
    seed = fb_convert (b, seed, wide, FALSE);
  seed = settle (b, seed, y->type.dtype);
  pass->adjoints[y->id].sum = fb_expand (b, seed, y->type.rank, y->type.shape);
  pass->adjoints[y->id].wide = wide;
  for (guint i = y->prim->id + 1; i-- > 0;)
    step_back (b, pass, b->program->prims->pdata[i]);
  fb_builder_set_node (b, asker);
  return pass;
}

/* Each node that reads a number beside an f64 tensor has an f64 copy of its own. */
static FbValue *
as_written (FbBuilder *b, FbValue *value)
{
  FbValue *original;

  return value && value->prim->kind == FB_PRIM_CONSTANT && find_surrogate (b, value, &original)
           ? original
           : value;
}

static const Pass *
get_pass (FbBuilder *b, FbValue *y, FbValue *dy)
{
  Pass *made;

  if (!b->passes)
    b->passes = g_ptr_array_new_with_free_func (pass_free);
  FB_EACH (Pass, pass, b->passes)
    if (pass->y == y && as_written (b, pass->dy) == as_written (b, dy))
      return pass;
  made = run_pass (b, y, dy);
  g_ptr_array_add (b->passes, made);
  return made;
}

static FbValue *
give_up (FbBuilder *b, const FbPrim *obstacle, const FbType *type)
{
  if (!b->obstacles)
    b->obstacles = g_array_new (FALSE, FALSE, sizeof (FbObstacle));
  g_array_append_vals (b->obstacles, &(FbObstacle){ obstacle, b->node }, 1);
  return fb_expand (b, fb_real (b, FB_F32, NAN), type->rank, type->shape);
}

FbValue *
fb_gradient (FbBuilder *b, FbValue *y, FbValue *x, FbValue *dy)
{
  b->is_backward = TRUE;
  x = as_written (b, x);

  const Pass *pass = get_pass (b, as_written (b, y), dy);
  const Adjoint *adjoint = x->id < pass->n_values ? &pass->adjoints[x->id] : &(Adjoint){ 0 };
  FbValue *gradient = adjoint->obstacle ? give_up (b, adjoint->obstacle, &x->type)
                      : adjoint->sum    ? adjoint->sum
                                        : fb_zeros (b, x->type.dtype, &x->type);
  FbType type = fb_type (x->type.dtype, x->type.rank, x->type.shape);

  fb_type_follow (&type, &x->type);
  gradient = fb_type_equal (&gradient->type, &type)
               ? fb_reshape (b, gradient, type.rank, type.shape)
               : fb_copy (b, gradient, &type);
  x->base->prim->is_weight = FALSE;
  b->is_backward = FALSE;
  return gradient;
}

void
fb_builder_set_backward (FbBuilder *b, gboolean is_backward)
{
  b->is_backward = is_backward;
}

GArray *
fb_builder_get_obstacles (FbBuilder *b)
{
  return b->obstacles;
}
