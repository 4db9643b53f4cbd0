#include "cpu/runner.h"

#include "base/json.h"
#include "cpu/run.h"

#include <cblas.h>

typedef struct {
  FbCallable parent;
  GPtrArray *fills; /* an FbTensor under the id of each input that is no argument */
} Callable;

static void
free_any_tensor (gpointer tensor)
{
  if (tensor)
    fb_tensor_free (tensor);
}

static GPtrArray *
tensors_by_value (const FbProgram *program)
{
  GPtrArray *tensors = g_ptr_array_new_with_free_func (free_any_tensor);

  g_ptr_array_set_size (tensors, (int)program->values->len);
  return tensors;
}

static JsonObject *
describe (FbRunner *self)
{
  return fb_json_object ("kind", fb_json_string ("cpu"), "name", fb_json_string ("CPU"), NULL);
}

static GBytes *
fill (FbRunner *self, const FbValue *source, GError **error)
{
  FbTensor *tensor = fb_fill_make (&source->prim->fill, &source->type, error);

  if (tensor)
    return g_bytes_new_with_free_func (tensor->data, fb_type_span (&source->type), free_any_tensor,
                                       tensor);
  g_prefix_error (error, "%s: ", source->prim->node);
  return NULL;
}

static FbCallable *
load (FbRunner *self, const FbSignature *signature, const FbRequest *tuned, GError **error)
{
  g_autoptr (GPtrArray) fills = tensors_by_value (signature->program);

  FB_EACH (FbValue, input, signature->program->inputs) {
    if (g_ptr_array_find (signature->arguments, input, NULL))
      continue;

    g_autoptr (GBytes) memory = fb_runner_share_fill (self, input, error);
    if (!memory)
      return NULL;
    fills->pdata[input->id] =
      fb_tensor_wrap (&input->type, g_bytes_get_data (memory, NULL), memory);
  }
  return g_memdup2 (&(Callable){ { self, signature }, g_steal_pointer (&fills) },
                    sizeof (Callable));
}

static FbTensor *
borrow (const FbType *type, gpointer data)
{
  g_autoptr (GBytes) owner = g_bytes_new_static (data, fb_type_span (type));

  return fb_tensor_wrap (type, data, owner);
}

static GPtrArray *
place_values (const Callable *self, const FbCallTensors *tensors)
{
  const FbSignature *signature = self->parent.signature;
  GPtrArray *placed = tensors_by_value (signature->program);

  FB_EACH (FbValue, input, signature->program->inputs)
    if (self->fills->pdata[input->id])
      placed->pdata[input->id] = fb_tensor_view (self->fills->pdata[input->id], &input->type, 0);
  for (guint i = 0; i < signature->arguments->len; i++) {
    const FbValue *input = signature->arguments->pdata[i];

    placed->pdata[input->id] = borrow (&input->type, tensors->arguments[i]);
  }
  for (guint i = 0; i < signature->results->len; i++) {
    const FbValue *value = fb_program_result (signature->program, i);

    if (!placed->pdata[value->base->id]
        && fb_result_is_direct (&g_array_index (signature->results, FbCallResult, i), value))
      placed->pdata[value->base->id] = borrow (&value->base->type, tensors->results[i]);
  }
  return placed;
}

/* Arguments are written last, and from copies where the values lie in an argument themselves. */
static gboolean
deliver (const FbSignature *signature, GPtrArray *found, const FbCallTensors *tensors,
         GError **error)
{
  const FbCallResult *results = (FbCallResult *)signature->results->data;

  for (guint i = 0; i < found->len; i++) {
    FbTensor *tensor = found->pdata[i];

    if (results[i].updates < 0) {
      if (tensor->data != tensors->results[i])
        fb_tensor_assign (&(FbTensor){ results[i].type, tensors->results[i] }, tensor);
    } else if (fb_prim_is_source (fb_program_result (signature->program, i)->base->prim)) {
      FbTensor *copy = fb_tensor_convert (tensor, &results[i].type, error);

      if (!copy)
        return FALSE;
      fb_tensor_free (tensor);
      found->pdata[i] = copy;
    }
  }
  for (guint i = 0; i < found->len; i++)
    if (results[i].updates >= 0)
      fb_tensor_assign (&(FbTensor){ results[i].type, tensors->arguments[results[i].updates] },
                        found->pdata[i]);
  return TRUE;
}

static gboolean
call (FbCallable *callable, const FbCallTensors *tensors, GError **error)
{
  g_autoptr (GPtrArray) placed = place_values ((Callable *)callable, tensors);
  /* The caller may use the same OpenBLAS, whose threads a run turns off. */
  int blas_threads = openblas_get_num_threads ();
  g_autoptr (GPtrArray) found = fb_cpu_execute (
    &(FbCpuRun){ callable->signature->program, .placed = (FbTensor **)placed->pdata }, error);

  if (openblas_get_num_threads () < blas_threads)
    openblas_set_num_threads (blas_threads);
  return found && deliver (callable->signature, found, tensors, error);
}

static gboolean
check (FbCallable *callable, GError **error)
{
  return TRUE;
}

static void
unload (FbCallable *callable)
{
  g_ptr_array_unref (((Callable *)callable)->fills);
  g_free (callable);
}

static void
runner_free (FbRunner *self)
{
  g_free (self);
}

FbRunner *
fb_cpu_runner_new (void)
{
  return g_memdup2 (&(FbRunner){ describe, load, call, check, unload, fill, runner_free },
                    sizeof (FbRunner));
}
