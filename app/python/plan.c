/* A graph at one size on one device, and its calls. */
#include "library.h"

#include "base/error.h"
#include "graph/block.h"
#include "graph/expand.h"
#include "graph/flatten.h"
#include "worker/protocol/job.h"

struct FbPythonPlan {
  FbSignature *signature;
  FbCallable *callable;
  gboolean is_on_cpu;
  GArray *slots; /* for each name that was given, its argument, or -1 if no result needs it */
};

/* Runners load and unload one at a time, and Python's collector may unload on any thread. */
G_LOCK_DEFINE_STATIC (loading);

void
fb_python_unload (FbPythonPlan *plan)
{
  G_LOCK (loading);
  if (plan->callable)
    plan->callable->runner->unload (plan->callable);
  G_UNLOCK (loading);
  fb_signature_free (plan->signature);
  g_array_unref (plan->slots);
  g_free (plan);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbPythonPlan, fb_python_unload)

/* Returns a table from each argument's name to its place, plus 1. */
static GHashTable *
add_arguments (FbPythonPlan *plan, JsonArray *names)
{
  g_autoptr (GHashTable) inputs = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GHashTable *places = g_hash_table_new (g_str_hash, g_str_equal);
  GPtrArray *arguments = plan->signature->arguments;

  FB_EACH (FbValue, input, plan->signature->program->inputs)
    g_hash_table_insert (inputs, fb_path_flatten (input->prim->node), input);
  FB_JSON_EACH (node, names) {
    const char *name = fb_json_as_string (node, "");
    FbValue *input = g_hash_table_lookup (inputs, name);
    int slot = input ? (int)arguments->len : -1;

    g_array_append_val (plan->slots, slot);
    if (input)
      g_ptr_array_add (arguments, input);
    g_hash_table_insert (places, (gpointer)name, GINT_TO_POINTER (slot + 1));
  }
  return places;
}

/* An input that is updated but never read is no argument, so its next value is a plain result. */
static gboolean
link_updates (FbSignature *signature, FbGraph *graph, GHashTable *places, GError **error)
{
  for (guint i = 0; i < signature->results->len; i++) {
    FbCallResult *result = &g_array_index (signature->results, FbCallResult, i);
    const char *id = ((FbResult *)signature->program->results->pdata[i])->name;
    g_autofree char *name = fb_python_find_updated (graph, id);

    if (!name)
      continue;
    if (!g_hash_table_contains (places, name))
      return fb_fail (error, FB_ERROR_USAGE, "%s must be given, since the output %s updates it.",
                      name, id);
    result->updates = GPOINTER_TO_INT (g_hash_table_lookup (places, name)) - 1;
    if (result->updates >= 0)
      result->type = ((FbValue *)signature->arguments->pdata[result->updates])->type;
  }
  return TRUE;
}

FbPythonPlan *
fb_python_load (FbRunner *runner, FbGraph *graph, const char *names, const char *engines,
                gboolean quick, GError **error)
{
  g_autoptr (JsonNode) list = fb_json_parse (names, -1, error);
  g_autoptr (FbProgram) program = list ? fb_graph_expand (graph, error) : NULL;
  g_autoptr (JsonObject) device = runner->describe (runner);
  g_autoptr (JsonObject) pins =
    fb_graph_get_pins (graph, fb_json_get_string (device, "name", ""), NULL);
  FbRequest tuned = { .effort = quick ? FB_EFFORT_FIRST : FB_EFFORT_TUNED, .pins = pins };

  if (!program)
    return NULL;

  fb_engines_parse (engines, &tuned.engines);

  g_autoptr (FbPythonPlan) plan = g_new0 (FbPythonPlan, 1);
  *plan = (FbPythonPlan){ fb_signature_new (program), NULL,
                          g_str_equal (fb_json_get_string (device, "kind", ""), "cpu"),
                          g_array_new (FALSE, FALSE, sizeof (int)) };

  g_autoptr (GHashTable) places = add_arguments (plan, fb_json_as_array (list));
  if (!link_updates (plan->signature, graph, places, error))
    return NULL;
  G_LOCK (loading);
  plan->callable = runner->load (runner, plan->signature, &tuned, error);
  G_UNLOCK (loading);
  return plan->callable ? g_steal_pointer (&plan) : NULL;
}

gint64
fb_python_get_scratch (FbPythonPlan *plan)
{
  return plan->callable->scratch;
}

/* A tensor of the caller's that the plan cannot use as it lies. */
typedef struct {
  FbTensor theirs, *ours;
  gboolean is_written;
} Conversion;

static void
conversion_clear (gpointer conversion)
{
  fb_tensor_free (((Conversion *)conversion)->ours);
}

typedef struct {
  const FbPythonPlan *plan;
  GArray *conversions; /* NULL if each tensor must be used in place */
  GError **error;
} Call;

enum { READ = 1, WRITTEN = 2 };

/* The package has checked all this. It is checked again since a mistake would be a fault. */
static gboolean
bind_tensor (Call *call, const FbDlTensor *tensor, const FbType *type, int use, const char *name,
             gpointer *address)
{
  gboolean is_on_host = tensor->device_type == FB_DL_CPU || tensor->device_type == FB_DL_PINNED;
  Conversion conversion = { .is_written = use & WRITTEN };
  const FbTensor *theirs = &conversion.theirs;

  if (!fb_dl_tensor_view (tensor, &conversion.theirs)
      || !(call->plan->is_on_cpu ? is_on_host : tensor->device_type == FB_DL_CUDA)
      || !(call->conversions ? fb_type_same_shape (&theirs->type, type)
                             : fb_type_equal (&theirs->type, type)
                                 && (gsize)theirs->data % FB_ARGUMENT_ALIGNMENT == 0))
    return fb_fail (call->error, FB_ERROR_USAGE, "%s is not a tensor that the plan was made for.",
                    name);
  *address = theirs->data;
  if (!call->conversions || fb_type_equal (&theirs->type, type))
    return TRUE;
  conversion.ours =
    use & READ ? fb_tensor_convert (theirs, type, call->error) : fb_tensor_new (type, call->error);
  if (!conversion.ours)
    return FALSE;
  *address = conversion.ours->data;
  g_array_append_val (call->conversions, conversion);
  return TRUE;
}

static gboolean
is_updated (const FbSignature *signature, int argument)
{
  for (FB_IN (FbCallResult, result, signature->results))
    if (result->updates == argument)
      return TRUE;
  return FALSE;
}

static gboolean
bind_arguments (Call *call, const FbDlTensor *const *tensors, gpointer *addresses)
{
  const FbSignature *signature = call->plan->signature;

  for (FB_IN (int, slot, call->plan->slots)) {
    const FbDlTensor *tensor = *tensors++;
    const FbValue *input = tensor && *slot >= 0 ? signature->arguments->pdata[*slot] : NULL;

    if (input
        && !bind_tensor (call, tensor, &input->type,
                         is_updated (signature, *slot) ? READ | WRITTEN : READ, input->prim->node,
                         &addresses[*slot]))
      return FALSE;
  }
  return TRUE;
}

static gboolean
bind_results (Call *call, const FbDlTensor *const *tensors, gpointer *addresses)
{
  const FbSignature *signature = call->plan->signature;

  for (guint i = 0; i < signature->results->len; i++) {
    const FbCallResult *result = &g_array_index (signature->results, FbCallResult, i);

    if (result->updates < 0
        && !bind_tensor (call, tensors[i], &result->type, WRITTEN,
                         ((FbResult *)signature->program->results->pdata[i])->name, &addresses[i]))
      return FALSE;
  }
  return TRUE;
}

gboolean
fb_python_call (FbPythonPlan *plan, const FbDlTensor *const *arguments,
                const FbDlTensor *const *results, GError **error)
{
  guint n_arguments = plan->signature->arguments->len;
  g_autofree gpointer *addresses = g_new0 (gpointer, n_arguments + plan->signature->results->len);
  g_autoptr (GArray) conversions = g_array_new (FALSE, FALSE, sizeof (Conversion));
  FbCallTensors bound = { addresses, addresses + n_arguments };
  Call call = { plan, conversions, error };

  g_array_set_clear_func (conversions, conversion_clear);
  if (!bind_arguments (&call, arguments, addresses)
      || !bind_results (&call, results, addresses + n_arguments)
      || !plan->callable->runner->call (plan->callable, &bound, error))
    return FALSE;
  for (FB_IN (Conversion, conversion, conversions))
    if (conversion->is_written)
      fb_tensor_assign (&conversion->theirs, conversion->ours);
  return TRUE;
}

gboolean
fb_python_queue (FbPythonPlan *plan, const gpointer *pointers, GError **error)
{
  guint n_results = plan->signature->results->len;
  const gpointer *results = pointers + plan->slots->len;
  g_autofree gpointer *arguments = g_new0 (gpointer, plan->signature->arguments->len);
  FbCallTensors bound = { arguments, results, results[n_results], results[n_results + 1] };

  /* The results and the scratch memory come from whichever allocator PyTorch has been given. */
  for (guint i = 0; i <= n_results && !plan->is_on_cpu; i++)
    if ((gsize)results[i] % FB_RESULT_ALIGNMENT != 0)
      return fb_fail (error, FB_ERROR_USAGE,
                      "PyTorch's allocator gave memory that is not aligned to %d bytes.",
                      FB_RESULT_ALIGNMENT);
  return bind_arguments (&(Call){ plan, NULL, error }, (const FbDlTensor *const *)pointers,
                         arguments)
         && plan->callable->runner->call (plan->callable, &bound, error);
}

gboolean
fb_python_check (FbPythonPlan *plan, GError **error)
{
  return plan->callable->runner->check (plan->callable, error);
}
