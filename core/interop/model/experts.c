/* Routed experts. PyTorch sorts the chosen experts of all tokens, counts them for the groups' ends,
 * gathers the rows, and after the products gathers them back by the inverse of that order. */
#include "interop/model/build.h"
#include "interop/model/private.h"

#define MAX_STEPS 12

static FbSym *
skip_casts (FbSym *term)
{
  while (fb_sym_is (term, "cast")
         && (term->dtype == FB_I32 || term->dtype == FB_I64 || term->dtype == FB_F32))
    term = term->in[0];
  return term;
}

static FbSym *
get_indices_of (FbSym *term, const char *op)
{
  term = skip_casts (term);
  return term->kind == FB_SYM_PORT && fb_sym_is (term->in[0], op) ? term->in[0] : NULL;
}

/* The top_k over experts, if @term is the sorted list of all that it chose. */
static FbSym *
get_choice (FbSym *term)
{
  term = skip_casts (term);
  if (!fb_sym_is (term, "sort") || term->shape.rank != 1 || !fb_sym_is (term->in[0], "reshape")
      || fb_json_get_bool (term->attrs, "descending", FALSE))
    return NULL;

  FbSym *top = get_indices_of (term->in[0]->in[0], "top_k");
  return top && top->shape.rank == 2 && top->axis == 1 && top->shape.at[1]->is_fixed ? top : NULL;
}

/* The same, if @term is the order of that sort. */
static FbSym *
get_choice_of_order (FbSym *term)
{
  FbSym *sort = get_indices_of (term, "sort");

  return sort ? get_choice (sort) : NULL;
}

static gboolean
is_routed_by (const FbSym *product, const FbSym *top)
{
  const FbSym *routing =
    fb_sym_is (product, "moe_grouped_matmul") ? fb_sym_get (product, "first_token_offset") : NULL;

  return top && routing && fb_sym_is (routing, "moe_routing") && routing->in[0] == top->in[0]
         && fb_json_get_int (routing->attrs, "top_k", 0) == top->shape.at[1]->value;
}

FbSym *
fb_sym_histogram (FbSym *x, gint64 bins, double low, double high)
{
  FbModel *model = x->model;

  if (!(low < high) || bins < 1)
    return fb_model_refuse (model, "its range follows from the values");

  FbSym *column = fb_sym_unsqueeze (fb_sym_flatten (x, 0, -1), 1);
  FbSym *scaled = fb_sym_binary (
    "div", fb_sym_scale (fb_sym_binary ("sub", column, fb_sym_real (model, low)), (double)bins),
    fb_sym_real (model, high - low));
  FbSym *bin =
    fb_sym_binary ("min", fb_sym_unary ("floor", scaled), fb_sym_whole (model, bins - 1));
  FbSym *falls = fb_sym_binary (
    "and", fb_sym_binary ("eq", bin, fb_sym_iota (model, fb_model_size (model, bins))),
    fb_sym_binary ("le", column, fb_sym_real (model, high)));

  return fb_sym_cast (fb_sym_reduce (falls, "sum", 1, FALSE), x->dtype);
}

/* The top_k whose choices @ends counts, or NULL. */
static FbSym *
find_counted_choice (FbSym *ends)
{
  FbSym *sums = skip_casts (ends), *term = sums;

  for (int step = 0; fb_sym_is (sums, "cumsum") && step < MAX_STEPS && term->n_in > 0; step++) {
    FbSym *top = get_choice (term = term->in[0]);
    gint64 n_experts = top ? top->in[0]->shape.at[1]->value : 0;

    if (n_experts > 1)
      return skip_casts (fb_sym_histogram (term, n_experts, 0, (double)n_experts - 1))
                 == skip_casts (sums->in[0])
               ? top
               : NULL;
  }
  return NULL;
}

static void
replace (FbSym *old, FbSym *term)
{
  old->replacement = term;
  term->order = old->order;
}

/* Makes moe_routing in the place of @top. */
static FbSym *
route (FbSym *top)
{
  FbModel *model = top->model;
  FbModuleCall *scope = model->scope;
  FbSym *scores = top->in[0];

  model->scope = top->scope;
  FbSym *routing = fb_sym_make (
    "moe_routing", FB_SHAPE (model, scores->shape.at[1]),
    fb_json_object ("top_k", fb_symint_to_json (top->shape.at[1]), NULL), "scores", scores, NULL);
  FbSym *indices = fb_sym_port (top, "indices", FB_I64, top->shape);
  FbSym *new_indices =
    fb_sym_cast (fb_sym_port (routing, "top_indices", FB_I32, top->shape), indices->dtype);
  FbSym *new_scores = fb_sym_port (routing, "top_scores", top->dtype, top->shape);

  if (!model->refusal) {
    routing->order = top->order;
    replace (top, new_scores);
    replace (indices, new_indices);
  }
  model->scope = scope;
  return routing;
}

static FbSym *
get_rows (FbSym *routing, const char *port, const FbSym *top)
{
  FbModel *model = top->model;

  return fb_sym_port (routing, port, FB_I32,
                      FB_SHAPE (model, fb_shape_product (model, top->shape, 0, 2)));
}

/* @mode is NULL, "gather" or "scatter", and those two need @top. */
static FbSym *
make_product (FbSym *x, FbSym *weights, FbSym *bias, FbSym *offsets, const char *mode,
              const FbSym *top)
{
  gboolean scatters = top && g_strcmp0 (mode, "scatter") == 0;
  FbSym *tokens = top && mode ? get_rows (offsets, "token_index", top) : NULL;

  return fb_sym_make ("moe_grouped_matmul",
                      FB_SHAPE (x->model, (tokens ? tokens : x)->shape.at[0], weights->shape.at[2]),
                      fb_json_object ("mode", fb_json_string (mode), "top_k",
                                      scatters ? fb_symint_to_json (top->shape.at[1]) : NULL, NULL),
                      "token", x, "weight", weights, "bias", bias, "first_token_offset", offsets,
                      "token_index", tokens, "token_ks",
                      scatters ? get_rows (offsets, "token_ks", top) : NULL, NULL);
}

FbSym *
fb_sym_grouped_matmul (FbSym *x, FbSym *weights, FbSym *ends)
{
  FbModel *model = x->model;
  FbSym *top = find_counted_choice (ends);

  if (x->shape.rank != 2 || weights->shape.rank != 3 || ends->shape.rank != 1)
    return fb_model_refuse (model, "only rows can be grouped, with a matrix for each group");
  if (!top) {
    FbSym *first = fb_sym_full (fb_sym_whole (model, 0), ends->dtype, FB_SHAPE (model, model->one));
    FbSym *others = fb_sym_slice (ends, 0, NULL, fb_model_size (model, -1), 1);

    return make_product (x, weights, NULL, fb_sym_join (first, others, 0), NULL, NULL);
  }

  FbSym *tokens = fb_sym_is (x, "gather") && x->axis == 0 ? x->in[1] : NULL;
  if (fb_sym_is (tokens, "floor_div") && get_choice_of_order (tokens->in[0]) == top
      && fb_sym_is_number (tokens->in[1], (double)top->shape.at[1]->value))
    return make_product (x->in[0], weights, NULL, route (top), "gather", top);
  return make_product (x, weights, NULL, route (top), NULL, NULL);
}

static FbSym *
remake (FbSym *product, FbSym *bias, const char *mode, const FbSym *top)
{
  return make_product (product->in[0], product->in[1], bias,
                       fb_sym_get (product, "first_token_offset"), mode, top);
}

static FbSym *
recognise_bias (FbSym *product, FbSym *rows)
{
  FbSym *top = fb_sym_is (rows, "gather") && rows->axis == 0 ? get_choice (rows->in[1]) : NULL;
  const char *mode = fb_json_get_string (product->attrs, "mode", NULL);

  if (!is_routed_by (product, top) || fb_sym_get (product, "bias")
      || g_strcmp0 (mode, "scatter") == 0)
    return NULL;
  return remake (product, rows->in[0], mode, top);
}

/* @sorted in the tokens' order, if it is made of what @top sorted. */
static FbSym *
unsort (FbSym *sorted, const FbSym *top, int depth)
{
  FbSym *operands[2] = { NULL };

  if (is_routed_by (sorted, top) && !fb_json_get (sorted->attrs, "mode"))
    return remake (sorted, fb_sym_get (sorted, "bias"), "scatter", top);
  if (fb_sym_is (sorted, "gather") && sorted->axis == 0
      && get_choice_of_order (sorted->in[1]) == top)
    return sorted->in[0];
  if (depth == 4 || sorted->kind != FB_SYM_NODE || sorted->n_in > 2)
    return NULL;
  for (int i = 0; i < sorted->n_in; i++)
    if (sorted->in[i]->is_weak)
      operands[i] = sorted->in[i];
    else if (sorted->in[i]->shape.at[0] != sorted->shape.at[0]
             || (sorted->n_in == 2 && sorted->in[i]->shape.rank != sorted->shape.rank)
             || !(operands[i] = unsort (sorted->in[i], top, depth + 1)))
      return NULL;
  if (fb_sym_is (sorted, "reshape"))
    return fb_sym_reshape (operands[0], sorted->shape);
  if (!fb_sym_is_pointwise (sorted))
    return NULL;
  return fb_sym_apply (sorted->op, operands, sorted->n_in,
                       sorted->attrs ? json_object_ref (sorted->attrs) : NULL);
}

/* The top_k, if @term is the inverse of the order of its sort. */
static FbSym *
get_choice_of_inverse (FbSym *term)
{
  FbSym *sort = get_indices_of (term, "sort");

  if (sort && !fb_json_get_bool (sort->attrs, "descending", FALSE))
    return get_choice_of_order (sort->in[0]);
  if (!fb_sym_is (term, "scatter") || fb_json_get (term->attrs, "mode") || term->shape.rank != 1
      || !term->in[2]->ramp || !fb_symint_is (term->in[2]->ramp->base, 0)
      || !fb_symint_is (term->in[2]->ramp->step[0], 1)
      || !fb_shape_equal (term->shape, term->in[1]->shape))
    return NULL;
  return get_choice_of_order (term->in[1]);
}

FbSym *
fb_sym_match_experts (FbSym *draft)
{
  FbSym *top = NULL;
  double limit = 0;

  if (fb_sym_is (draft, "add"))
    return recognise_bias (draft->in[0], draft->in[1]);
  if (fb_sym_is (draft, "gather") && draft->axis == 0
      && (top = get_choice_of_inverse (draft->in[1])))
    return unsort (draft->in[0], top, 0);

  /* Guards against experts that live on another device, of which there are none. */
  if (draft->n_in != 2 || !(top = get_choice (draft->in[0]))
      || !fb_sym_get_number (draft->in[1], &limit) || !top->in[0]->shape.at[1]->is_fixed)
    return NULL;

  double n_experts = (double)top->in[0]->shape.at[1]->value;
  if (fb_sym_is (draft, "ge") && limit >= n_experts)
    return fb_sym_flag (draft->model, FALSE);
  return fb_sym_is (draft, "min") && limit >= n_experts - 1 ? draft->in[0] : NULL;
}
