/* In-place ops. A write to a view gives its root a new term, and every view of that root is taken
 * again when it is next read. */
#include "interop/pt2/private.h"

FbPt2Value *
fb_pt2_value_new (FbModel *model, FbSym *term)
{
  FbPt2Value *value = fb_model_keep (model, g_new0 (FbPt2Value, 1));

  value->term = term;
  return value;
}

static FbPt2Value *
get_root (FbPt2Value *value)
{
  while (value->base)
    value = value->base;
  return value;
}

static FbSym *
take_view (const FbPt2Value *value, FbSym *x)
{
  FbForeignOp *op = value->op;

  fb_foreign_set (op, (FbForeignArg){ "x", x });
  fb_foreign_translate (op);
  if (value->index >= op->results->len || !op->results->pdata[value->index])
    return fb_model_refuse (x->model, "it uses a view that cannot be traced to its source");
  return op->results->pdata[value->index];
}

FbSym *
fb_pt2_value_read (FbPt2Value *value)
{
  FbModel *model = value->term->model;
  guint version = get_root (value)->version;

  if (value->version == version || model->refusal)
    return value->term;

  FbSym *view = take_view (value, fb_pt2_value_read (value->base));
  value->term =
    model->refusal ? fb_foreign_mark (value->op, value->term->dtype, value->term->shape) : view;
  value->version = version;
  return value->term;
}

void
fb_pt2_value_write (FbPt2Value *value, FbSym *term)
{
  FbModel *model = term->model;

  for (; value->base && !model->refusal; value = value->base) {
    FbSym *base = fb_pt2_value_read (value->base);

    term = fb_sym_put (base, take_view (value, fb_sym_stand_in (base)), term);
  }
  if (value->overlaps)
    fb_model_refuse (model, "it writes to memory that several of the model's tensors share");
  if (!model->refusal) {
    value->term = term;
    value->version++;
  }
}

void
fb_pt2_value_spoil (FbPt2Value *value, FbSym *marked)
{
  FbPt2Value *root = get_root (value);
  const char *port = fb_model_keep (marked->model, g_strdup_printf ("written%u", root->term->id));

  root->term = root == value && fb_shape_equal (marked->shape, root->term->shape)
                   && marked->dtype == root->term->dtype
                 ? marked
                 : fb_sym_port (marked, port, root->term->dtype, root->term->shape);
  root->version++;
}

void
fb_pt2_values_detach (const GPtrArray *results, const GPtrArray *operands)
{
  g_autoptr (GHashTable) roots = g_hash_table_new (NULL, NULL);

  for (guint i = 0; i < operands->len; i++)
    if (operands->pdata[i])
      g_hash_table_add (roots, get_root (operands->pdata[i]));
  for (guint i = 0; i < results->len; i++) {
    FbPt2Value *root = results->pdata[i] ? get_root (results->pdata[i]) : NULL;

    /* A needless detach, as on RoPE's tables, would hide a pattern. */
    if (root && g_hash_table_add (roots, root) && root->term->requires_grad
        && fb_dtype_is_float (root->term->dtype)) {
      root->term = fb_sym_unary ("detach", root->term);
      root->version++;
    }
  }
}

static gboolean
is_one_of (const char *name, const char *names)
{
  return fb_foreign_rule_find (
           (const FbForeignRule *const[]){ (const FbForeignRule[]){ { names }, { NULL } }, NULL },
           name)
         != NULL;
}

static gboolean
is_known (const FbType *type)
{
  double reach = 1;

  for (int i = 0; i < type->rank; i++) {
    if (type->shape[i] < 1 || type->strides[i] < 0)
      return FALSE;
    reach *= (double)type->shape[i];
    reach += (double)type->shape[i] * (double)type->strides[i];
  }
  return reach < 0x1p60;
}

gboolean
fb_pt2_is_view (const char *name, FbForeignOp *op, JsonObject *of_x, JsonObject *of_result)
{
  FbType x = fb_pt2_read_layout (of_x), result = fb_pt2_read_layout (of_result), view;
  JsonObject *from = fb_json_get_object (of_x, "device"),
             *to = fb_json_get_object (of_result, "device");

  if (is_one_of (
        name, "alias detach lift_fresh positive conj _conj resolve_conj resolve_neg real imag "
              "view _unsafe_view view_as _reshape_alias unflatten squeeze unsqueeze atleast_1d "
              "atleast_2d atleast_3d permute transpose t mT mH numpy_T adjoint swapaxes swapdims "
              "movedim moveaxis expand expand_as broadcast_to slice select narrow split "
              "split_with_sizes unsafe_split unsafe_split_with_sizes chunk unsafe_chunk unbind "
              "tensor_split hsplit vsplit dsplit as_strided diagonal linalg_diagonal unfold "
              "view_as_real view_as_complex"))
    return TRUE;
  if (is_one_of (name, "dropout feature_dropout alpha_dropout feature_alpha_dropout"))
    return op->results->len > 0 && op->results->pdata[0] == op->x;
  /* The rest copy only where they must. */
  if (!is_known (&x) || !is_known (&result))
    return FALSE;
  if (is_one_of (name, "reshape reshape_as flatten ravel"))
    return x.rank == 0 || result.rank == 0
           || (fb_type_count (&x) == fb_type_count (&result)
               && fb_type_reshape (&x, result.rank, result.shape, &view));
  return is_one_of (name, "contiguous to type_as") && fb_type_equal (&x, &result)
         && !fb_sym_is_number (fb_foreign_find (op, "copy"), 1)
         && (!from || !to || json_object_equal (from, to));
}
