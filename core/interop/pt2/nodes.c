/* A graph of the program, node by node. */
#include "base/error.h"
#include "interop/pt2/private.h"
#include "tensor/file.h"

#include <string.h>

#define MAX_NESTING 16
#define MAX_VIEWS_IN_A_ROW 512

static const FbForeignRule *const tables[] = {
  fb_aten_pointwise,  fb_aten_shapes, fb_aten_sources, fb_aten_indexing, fb_aten_layers,
  fb_aten_reductions, fb_aten_fused,  fb_aten_windows, fb_aten_backward, NULL
};

const FbForeignRule *
fb_pt2_find_rule (const char *name)
{
  return fb_foreign_rule_find (tables, name);
}

gboolean
fb_pt2_has_rule (const char *name)
{
  return fb_pt2_find_rule (name) != NULL;
}

typedef struct {
  FbPt2Reading *reading;
  JsonObject *metas;
  GHashTable *values; /* of FbPt2Value, by name */
  FbModuleCall *outer_scope;
} Frame;

/* A node, as far as it is known. */
typedef struct {
  FbForeignOp *op;
  char *name;           /* without the overload, and without the _ of an in-place op */
  GPtrArray *results;   /* their names, each of which may be NULL */
  FbPt2Value *first;    /* its first argument, if that is a tensor */
  JsonObject *of_first; /* the type of that */
  GPtrArray *written;   /* of FbPt2Value */
} Step;

static void
step_clear (Step *step)
{
  g_free (step->name);
  g_ptr_array_unref (step->results);
  g_ptr_array_unref (step->written);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Step, step_clear)

/* The stack is "key,path,class;key,path,class", from the model itself inwards. */
static FbModuleCall *
find_scope (Frame *frame, JsonObject *node)
{
  FbModel *model = frame->reading->model;
  const char *stack =
    fb_json_get_string (fb_json_get_object (node, "metadata"), "nn_module_stack", "");
  g_auto (GStrv) calls = g_strsplit (stack, ";", -1);
  FbModuleCall *scope = model->root;

  if (!*stack || g_str_has_prefix (stack, "_empty_nn_module_stack"))
    return frame->outer_scope;
  for (char **call = calls; *call; call++) {
    g_auto (GStrv) parts = g_strsplit (*call, ",", 3);

    if (g_strv_length (parts) == 3)
      scope = fb_module_call_enter (model, scope, parts[0], parts[1], parts[2]);
  }
  return scope;
}

static void
list_names (JsonArray *arguments, GPtrArray *names)
{
  FB_JSON_EACH (argument, arguments) {
    JsonArray *list = fb_json_get_array (fb_json_as_object (argument), "as_tensors");

    if (list)
      list_names (list, names);
    else
      g_ptr_array_add (names, (char *)fb_pt2_get_name (argument));
  }
}

static FbPt2Value *
find_value (Frame *frame, JsonNode *argument)
{
  const char *name = fb_pt2_get_name (argument);

  return name ? g_hash_table_lookup (frame->values, name) : NULL;
}

static JsonObject *
get_meta (Frame *frame, const char *name)
{
  return name ? fb_json_get_object (frame->metas, name) : NULL;
}

/* "torch.ops.aten.add_.Tensor" is "add", and in place. Other libraries keep their names. */
static char *
shorten (const char *target, gboolean *is_in_place)
{
  g_auto (GStrv) parts = g_strsplit (target, ".", 4);
  char *name =
    g_strv_length (parts) == 4 ? g_strndup (parts[3], strcspn (parts[3], ".")) : g_strdup (target);
  gsize length = strlen (name);

  *is_in_place = g_str_has_suffix (name, "_") && !g_str_has_suffix (name, "__");
  if (*is_in_place)
    name[length - 1] = '\0';
  if (g_str_has_prefix (name, "__i") && !g_str_equal (name, "__invert__")) {
    *is_in_place = TRUE;
    memmove (name + 2, name + 3, length - 2);
  }
  if (g_strv_length (parts) == 4 && !g_str_equal (parts[2], "aten")) {
    g_autofree char *bare = name;

    name = g_strconcat (parts[2], ".", bare, NULL);
  }
  return name;
}

static gboolean
read_arguments (Frame *frame, JsonObject *node, Step *step, gboolean is_in_place, GError **error)
{
  /* An op that gives nothing is there for what it does to its arguments. */
  gboolean only_writes = step->results->len == 0 || !step->results->pdata[0];
  guint position = 0;

  FB_JSON_EACH_OBJECT (input, fb_json_get_array (node, "inputs")) {
    const char *name = fb_json_get_string (input, "name", "");
    JsonNode *argument = fb_json_get (input, "arg");
    gboolean is_first = position++ == 0;
    g_autoptr (GPtrArray) tensors = g_ptr_array_new ();
    JsonArray *list = fb_json_get_array (fb_json_as_object (argument), "as_tensors");

    if (is_first && (g_str_equal (name, "self") || g_str_equal (name, "input"))) {
      name = "x";
      step->first = find_value (frame, argument);
      step->of_first = get_meta (frame, fb_pt2_get_name (argument));
    }
    if (!fb_pt2_read_argument (step->op, name, argument, frame->values))
      return fb_fail (error, FB_ERROR_INVALID,
                      "Its graph is damaged: %s reads what no node before it gives.",
                      step->op->name);
    list_names (list, tensors);
    g_ptr_array_add (tensors, (char *)fb_pt2_get_name (argument));
    for (guint i = 0; i < tensors->len; i++)
      if (get_meta (frame, tensors->pdata[i])
          && g_hash_table_contains (frame->values, tensors->pdata[i])
          && (only_writes || (is_first && is_in_place) || g_str_equal (name, "out")))
        g_ptr_array_add (step->written, g_hash_table_lookup (frame->values, tensors->pdata[i]));
  }
  return TRUE;
}

/* Gives each result the dtype that PyTorch recorded, and checks it against the recorded shape. */
static void
settle_results (Frame *frame, Step *step)
{
  FbModel *model = step->op->model;
  GPtrArray *results = step->op->results;

  if (results->len < step->results->len)
    g_ptr_array_set_size (results, (int)step->results->len);
  for (guint i = 0; i < step->results->len && !model->refusal; i++) {
    JsonObject *meta = get_meta (frame, step->results->pdata[i]);
    FbSym *term = results->pdata[i];
    FbDtype dtype;
    FbShape shape;

    if (!term || !meta)
      continue;
    if (!fb_pt2_read_dtype (fb_json_get_int (meta, "dtype", 0), &dtype)) {
      fb_model_refuse (model, "its result has a dtype that Fuseboard lacks");
      return;
    }
    results->pdata[i] = fb_sym_cast (term, dtype);

    gboolean is_known = fb_pt2_read_shape (frame->reading, meta, &shape);
    FbType recorded = fb_shape_to_type (shape, dtype),
           found = fb_shape_to_type (term->shape, dtype);

    /* PyTorch 2.10 records an LSTM's last states with one more axis than it gives them. */
    if (is_known && !fb_tensor_file_fits (&found, &recorded))
      fb_model_refuse (model, "its result would be %s, and PyTorch's is %s",
                       fb_shape_format (model, term->shape), fb_shape_format (model, shape));
  }
}

/* Result @index of a marked node, which is made if @marked is NULL. */
static FbSym *
mark_result (Frame *frame, Step *step, guint index, FbSym **marked)
{
  JsonObject *meta =
    index < step->results->len ? get_meta (frame, step->results->pdata[index]) : NULL;
  FbDtype dtype = meta ? FB_F32 : FB_I64;
  FbShape shape;

  fb_pt2_read_dtype (fb_json_get_int (meta, "dtype", 0), &dtype);
  fb_pt2_read_shape (frame->reading, meta, &shape);
  if (!*marked)
    return *marked = fb_foreign_mark (step->op, dtype, shape);
  return fb_sym_port (*marked, fb_model_keep (step->op->model, g_strdup_printf ("y%u", index)),
                      dtype, shape);
}

static void
bind_results (Frame *frame, Step *step)
{
  FbForeignOp *op = step->op;
  JsonObject *of_result = step->results->len ? get_meta (frame, step->results->pdata[0]) : NULL;
  FbSym *marked = NULL;
  gboolean is_view = step->first && fb_pt2_is_view (step->name, op, step->of_first, of_result);
  gboolean writes = step->written->len > 0 && !is_view;

  if (is_view && step->first->depth == MAX_VIEWS_IN_A_ROW)
    fb_model_refuse (op->model, "it follows more than %d views in a row", MAX_VIEWS_IN_A_ROW);
  if (writes && (step->written->len > 1 || op->results->len == 0 || !op->results->pdata[0]))
    fb_model_refuse (op->model, "it is not known what it writes");
  if (writes && !op->model->refusal)
    fb_pt2_value_write (step->written->pdata[0], op->results->pdata[0]);
  if (op->model->refusal) {
    g_ptr_array_set_size (op->results, 0);
    g_ptr_array_add (op->results, mark_result (frame, step, 0, &marked));
    for (guint i = 0; writes && i < step->written->len; i++)
      fb_pt2_value_spoil (step->written->pdata[i], marked);
  }
  for (guint i = 0; i < step->results->len; i++) {
    FbSym *term = i < op->results->len ? op->results->pdata[i] : NULL;
    FbPt2Value *value =
      writes && i == 0 ? step->written->pdata[0]
      : is_view && term == op->x
        ? step->first
        : fb_pt2_value_new (op->model, term ? term : mark_result (frame, step, i, &marked));

    if (is_view && value != step->first && step->first->depth < MAX_VIEWS_IN_A_ROW)
      *value = (FbPt2Value){ value->term, step->first->version,  step->first, op,
                             i,           step->first->depth + 1 };
    if (step->results->pdata[i])
      g_hash_table_insert (frame->values, step->results->pdata[i], value);
  }
}

static JsonNode *
get_argument (JsonArray *inputs, guint index)
{
  return fb_json_get (fb_json_as_object (fb_json_at (inputs, index)), "arg");
}

/* The values of a higher-order op's arguments from @first on, or NULL for each that has none. */
static GPtrArray *
list_operands (Frame *frame, JsonArray *inputs, guint first)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  GPtrArray *operands = g_ptr_array_new ();

  for (guint i = first; i < fb_json_length (inputs); i++) {
    JsonNode *operand = get_argument (inputs, i);
    JsonArray *list = fb_json_get_array (fb_json_as_object (operand), "as_tensors");

    if (list)
      list_names (list, names);
    else
      g_ptr_array_add (names, (char *)fb_pt2_get_name (operand));
  }
  for (guint i = 0; i < names->len; i++)
    g_ptr_array_add (operands,
                     names->pdata[i] ? g_hash_table_lookup (frame->values, names->pdata[i]) : NULL);
  return operands;
}

/* The graph in argument @index of a higher-order op. */
static GPtrArray *
read_nested (Frame *frame, JsonArray *inputs, guint index, GPtrArray *operands, GError **error)
{
  JsonObject *argument = fb_json_as_object (get_argument (inputs, index));

  return fb_pt2_read_graph (frame->reading,
                            fb_json_get_object (fb_json_get_object (argument, "as_graph"), "graph"),
                            operands, error);
}

/* Both branches are computed, and the condition selects. */
static gboolean
read_cond (Frame *frame, JsonArray *inputs, Step *step, GError **error)
{
  FbPt2Value *cond = find_value (frame, get_argument (inputs, 0));
  g_autoptr (GPtrArray) operands = list_operands (frame, inputs, 3);
  g_autoptr (GPtrArray) yes = read_nested (frame, inputs, 1, operands, error);
  g_autoptr (GPtrArray) no = yes ? read_nested (frame, inputs, 2, operands, error) : NULL;
  FbModel *model = step->op->model;

  for (guint i = 0; no && i < step->results->len; i++) {
    FbPt2Value *a = i < yes->len ? yes->pdata[i] : NULL, *b = i < no->len ? no->pdata[i] : NULL;

    if (!cond || !a || !b || !fb_shape_equal (a->term->shape, b->term->shape))
      fb_model_refuse (model, "its branches give different shapes");
    else
      fb_foreign_give (step->op, fb_sym_select (fb_sym_reshape (fb_pt2_value_read (cond),
                                                                fb_shape_new (model, 0, NULL)),
                                                fb_pt2_value_read (a), fb_pt2_value_read (b)));
  }
  return no != NULL;
}

static gboolean
read_wrapped (Frame *frame, JsonArray *inputs, guint index, gboolean has_gradients, Step *step,
              GError **error)
{
  g_autoptr (GPtrArray) operands = list_operands (frame, inputs, index + 1);
  g_autoptr (GPtrArray) results = read_nested (frame, inputs, index, operands, error);

  if (results && !has_gradients)
    fb_pt2_values_detach (results, operands);
  for (guint i = 0; results && i < MIN (results->len, step->results->len); i++)
    if (results->pdata[i] && step->results->pdata[i])
      g_hash_table_insert (frame->values, step->results->pdata[i], results->pdata[i]);
  return results != NULL;
}

static gboolean
read_node (Frame *frame, JsonObject *node, GError **error)
{
  FbModel *model = frame->reading->model;
  const char *target = fb_json_get_string (node, "target", "unnamed.op");
  JsonArray *inputs = fb_json_get_array (node, "inputs");
  gboolean is_in_place = FALSE;
  g_auto (Step) step = { .name = shorten (target, &is_in_place),
                         .results = g_ptr_array_new (),
                         .written = g_ptr_array_new () };

  if (g_str_has_prefix (step.name, "_assert") || g_str_has_prefix (step.name, "sym_constrain_range")
      || g_str_has_prefix (step.name, "profiler.") || g_str_equal (step.name, "_print"))
    return TRUE;
  model->scope = find_scope (frame, node);
  list_names (fb_json_get_array (node, "outputs"), step.results);
  if (g_str_equal (step.name, "higher_order.wrap_with_set_grad_enabled"))
    return read_wrapped (
      frame, inputs, 1,
      fb_json_get_bool (fb_json_as_object (get_argument (inputs, 0)), "as_bool", TRUE), &step,
      error);
  if (g_str_equal (step.name, "higher_order.wrap_with_autocast"))
    return read_wrapped (frame, inputs, 4, TRUE, &step, error);

  g_autofree char *shown =
    g_str_has_prefix (target, "torch.ops.") && strchr (target + strlen ("torch.ops."), '.')
      ? g_strdup (target + strlen ("torch.ops."))
      : g_strconcat ("python.", target, NULL);
  FbForeignOp *op = step.op = fb_foreign_op_new (model, shown);

  g_ptr_array_add (frame->reading->ops, op);
  if (g_str_equal (step.name, "higher_order.cond")) {
    if (!read_cond (frame, inputs, &step, error))
      return FALSE;
  } else {
    if (!read_arguments (frame, node, &step, is_in_place, error))
      return FALSE;
    op->rule = fb_pt2_find_rule (step.name);
    op->n_results = (int)step.results->len;
    op->layout = fb_pt2_read_layout (step.of_first);
    op->dtype =
      fb_pt2_read_layout (step.results->len ? get_meta (frame, step.results->pdata[0]) : NULL)
        .dtype;
    /* The dtype is in the result's type, and where a tensor lies changes no number. */
    fb_foreign_ignore (op, "dtype out_dtype pin_memory non_blocking requires_grad out");
    fb_foreign_translate (op);
  }
  settle_results (frame, &step);
  bind_results (frame, &step);
  return TRUE;
}

GPtrArray *
fb_pt2_read_graph (FbPt2Reading *reading, JsonObject *graph, GPtrArray *inputs, GError **error)
{
  g_autoptr (GHashTable) values = g_hash_table_new (g_str_hash, g_str_equal);
  Frame frame = { reading, fb_json_get_object (graph, "tensor_values"), values,
                  reading->model->scope };
  JsonArray *declared = fb_json_get_array (graph, "inputs");
  gboolean ok =
    ++reading->depth <= MAX_NESTING
    || fb_fail (error, FB_ERROR_INVALID, "Its graphs are nested more than %d deep.", MAX_NESTING);

  for (guint i = 0; i < MIN (inputs->len, fb_json_length (declared)); i++)
    if (inputs->pdata[i] && fb_pt2_get_name (fb_json_at (declared, i)))
      g_hash_table_insert (values, (char *)fb_pt2_get_name (fb_json_at (declared, i)),
                           inputs->pdata[i]);
  FB_JSON_EACH_OBJECT (node, fb_json_get_array (graph, "nodes"))
    if (ok && !fb_model_is_spent (reading->model))
      ok = !g_cancellable_set_error_if_cancelled (reading->import->cancellable, error)
           && read_node (&frame, node, error);
  reading->depth--;
  reading->model->scope = frame.outer_scope;

  g_autoptr (GPtrArray) outputs = g_ptr_array_new ();
  FB_JSON_EACH (argument, fb_json_get_array (graph, "outputs")) {
    g_ptr_array_add (outputs, find_value (&frame, argument));
    if (ok && fb_pt2_get_name (argument) && !find_value (&frame, argument)
        && !fb_model_is_spent (reading->model))
      ok = fb_fail (error, FB_ERROR_INVALID, "Its graph is damaged: no node gives the result %s.",
                    fb_pt2_get_name (argument));
  }
  return ok ? g_steal_pointer (&outputs) : NULL;
}
