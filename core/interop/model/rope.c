/* Recognising rotary position embeddings, on halves or on neighbours, in their two spellings:
 *   x · cos + join(−b, a) · sin, with each angle twice in cos and sin
 *   join(a · cos − b · sin, b · cos + a · sin) */
#include "interop/model/build.h"
#include "interop/model/private.h"

#define MAX_DEPTH 12

FbSym *
fb_sym_rope (FbSym *x, FbSym *cos, FbSym *sin, gboolean interleaved)
{
  return fb_sym_make (
    "rope", x->shape,
    fb_json_object ("interleaved", interleaved ? fb_json_bool (TRUE) : NULL, NULL), "x", x, "cos",
    cos, "sin", sin, NULL);
}

static FbShape
halve_shape (const FbSym *term)
{
  FbShape shape = term->shape;

  shape.at[shape.rank - 1] = fb_symint_over (shape.at[shape.rank - 1], 2);
  return shape;
}

/* Whether the last axis of @term is made of the pairs from @parts. */
static gboolean
split_pairs (FbSym *term, gboolean interleaved, FbSym *parts[2])
{
  FbSym *joined = interleaved && fb_sym_is (term, "reshape") ? term->in[0] : term;

  if (term->shape.rank == 0 || joined->shape.rank != term->shape.rank + interleaved
      || (interleaved
          && (!fb_symint_is (fb_sym_extent (joined, -1), 2)
              || fb_symint_times (fb_sym_extent (joined, -2), 2) != fb_sym_extent (term, -1))))
    return FALSE;
  if (interleaved && fb_sym_is (joined, "expand")
      && fb_symint_is (fb_sym_extent (joined->in[0], -1), 1)) {
    parts[0] = parts[1] = fb_sym_narrow (joined, -1, term->model->zero, term->model->one, 1);
  } else if (fb_sym_is (joined, "concat") && joined->n_in == 2
             && joined->axis == joined->shape.rank - 1
             && fb_shape_equal (joined->in[0]->shape, joined->in[1]->shape)) {
    parts[0] = joined->in[0];
    parts[1] = joined->in[1];
  } else {
    return FALSE;
  }
  for (int i = 0; i < 2; i++)
    parts[i] = fb_sym_reshape (parts[i], halve_shape (term));
  return TRUE;
}

/* The first or the second of each pair in @x. */
static FbSym *
take_side (FbSym *x, int side, gboolean interleaved)
{
  const FbSymInt *half = fb_symint_over (fb_sym_extent (x, -1), 2);

  return fb_sym_narrow (x, -1, fb_symint_times (interleaved ? x->model->one : half, side), half,
                        interleaved ? 2 : 1);
}

static FbSym *
halve_table (FbSym *table, gboolean interleaved)
{
  g_autoptr (FbTensor) values = fb_sym_evaluate (table, FALSE);
  gint64 row = fb_sym_extent (table, -1)->value, gap = interleaved ? 1 : row / 2;

  for (gint64 i = 0; values && i < fb_sym_count (table); i++)
    if (i % row / gap % 2 == 0 && fb_tensor_get (values, i) != fb_tensor_get (values, i + gap))
      return NULL;
  return values ? take_side (table, 0, interleaved) : NULL;
}

/* @term with @x for its first operand, which has half the last extent. */
static FbSym *
remake_on (FbSym *term, FbSym *x)
{
  if (fb_sym_is (term, "reshape"))
    return fb_sym_reshape (x, halve_shape (term));
  if (fb_sym_is (term, "expand"))
    return fb_sym_expand (x, halve_shape (term));
  if (fb_sym_is (term, "gather"))
    return fb_sym_gather (x, term->in[1], term->axis);
  if (fb_sym_is (term, "transpose"))
    return fb_sym_transpose (x, term->perm);
  if (fb_sym_is_pointwise (term))
    return fb_sym_apply (term->op, (FbSym *[]){ x, term->in[term->n_in - 1] }, term->n_in,
                         term->attrs ? json_object_ref (term->attrs) : NULL);
  for (int i = 0; i < term->shape.rank - 1; i++)
    x = fb_sym_narrow (x, i, term->start[i], term->shape.at[i], term->step[i]);
  return x;
}

static gboolean
treats_pairs_alike (FbSym *term)
{
  if (term->kind != FB_SYM_NODE || term->in[0]->shape.rank == 0
      || fb_sym_extent (term, -1) != fb_sym_extent (term->in[0], -1))
    return FALSE;
  return fb_sym_is (term, "reshape") || fb_sym_is (term, "expand") || fb_sym_is (term, "slice")
         || (fb_sym_is (term, "gather") && term->axis < term->in[0]->shape.rank - 1)
         || (fb_sym_is (term, "transpose")
             && term->perm[term->shape.rank - 1] == term->shape.rank - 1)
         || (fb_sym_is_pointwise (term)
             && (term->n_in == 1 || (term->n_in == 2 && term->in[1]->is_weak)));
}

/* One of each pair in @term, if the two are always equal. It is made where @term was. */
static FbSym *
halve (FbSym *term, gboolean interleaved, int depth)
{
  FbModel *model = term->model;
  FbModuleCall *scope = model->scope;
  FbSym *parts[2], *half = NULL;

  model->scope = term->scope;
  if (split_pairs (term, interleaved, parts) && parts[0] == parts[1])
    half = parts[0];
  else if (depth < MAX_DEPTH && treats_pairs_alike (term))
    half = (half = halve (term->in[0], interleaved, depth + 1)) ? remake_on (term, half) : NULL;
  else
    half = halve_table (term, interleaved);
  model->scope = scope;
  return half;
}

/* The other factor, if @product has @factor as one. */
static FbSym *
get_cofactor (const FbSym *product, const FbSym *factor)
{
  if (!fb_sym_is (product, "mul"))
    return NULL;
  return product->in[0] == factor   ? product->in[1]
         : product->in[1] == factor ? product->in[0]
                                    : NULL;
}

static FbSym *
recognise_sum (FbSym *straight, FbSym *crossed, gboolean interleaved)
{
  for (int i = 0; i < 4 && fb_sym_is (straight, "mul") && fb_sym_is (crossed, "mul"); i++) {
    FbSym *x = straight->in[i / 2], *cos = straight->in[1 - i / 2], *sin = crossed->in[1 - i % 2];
    FbSym *parts[2];

    if (!split_pairs (crossed->in[i % 2], interleaved, parts) || !fb_sym_is (parts[0], "neg")
        || !fb_shape_equal (x->shape, crossed->in[i % 2]->shape) || cos->shape.rank == 0
        || sin->shape.rank == 0 || fb_sym_extent (cos, -1) != fb_sym_extent (x, -1)
        || fb_sym_extent (sin, -1) != fb_sym_extent (x, -1)
        || parts[0]->in[0] != take_side (x, 1, interleaved)
        || parts[1] != take_side (x, 0, interleaved))
      continue;
    if ((cos = halve (cos, interleaved, 0)) && (sin = halve (sin, interleaved, 0)))
      return fb_sym_rope (x, cos, sin, interleaved);
  }
  return NULL;
}

/* The tensor whose pairs have @a for their first side. */
static FbSym *
widen (FbSym *a)
{
  int last = a->shape.rank - 1;
  FbSym *x = a->in[0];

  for (int i = 0; i < last; i++)
    x = fb_sym_narrow (x, i, a->start[i], a->shape.at[i], a->step[i]);
  return fb_sym_narrow (x, last, a->start[last], fb_symint_times (a->shape.at[last], 2), 1);
}

static FbSym *
recognise_join (FbSym *draft, gboolean interleaved)
{
  FbSym *parts[2];

  if (!split_pairs (draft, interleaved, parts) || !fb_sym_is (parts[0], "sub")
      || !fb_sym_is (parts[1], "add") || !fb_sym_is (parts[0]->in[0], "mul"))
    return NULL;
  for (int i = 0; i < 4; i++) {
    FbSym *a = parts[0]->in[0]->in[i / 2], *cos = parts[0]->in[0]->in[1 - i / 2];
    FbSym *b = get_cofactor (parts[1]->in[i % 2], cos);
    FbSym *sin = get_cofactor (parts[1]->in[1 - i % 2], a);

    if (!b || !sin || get_cofactor (parts[0]->in[1], b) != sin || !fb_sym_is (a, "slice"))
      continue;

    FbSym *x = widen (a);
    if (a == take_side (x, 0, interleaved) && b == take_side (x, 1, interleaved))
      return fb_sym_rope (x, cos, sin, interleaved);
  }
  return NULL;
}

FbSym *
fb_sym_match_rope (FbSym *draft)
{
  FbSym *found = NULL;

  if (fb_sym_is (draft, "concat") || fb_sym_is (draft, "reshape"))
    return recognise_join (draft, fb_sym_is (draft, "reshape"));
  for (int i = 0; i < 4 && !found && fb_sym_is (draft, "add"); i++)
    found = recognise_sum (draft->in[i % 2], draft->in[1 - i % 2], i / 2);
  return found;
}
