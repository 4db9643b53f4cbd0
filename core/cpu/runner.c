#include "cpu/runner.h"

#include "base/json.h"
#include "cpu/run.h"
#include "plan/composites.h"

#include <cblas.h>
#include <unistd.h>

typedef struct {
  FbRunner parent;
  pid_t process;
} Runner;

typedef struct {
  FbCallable parent;
  FbProgram *program;   /* the signature's, with its composites spelt out */
  GPtrArray *fills;     /* an FbTensor under the id of each of its inputs that is no argument */
  GPtrArray *arguments; /* of its values */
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

static void
unload (FbCallable *callable)
{
  g_autofree Callable *self = (Callable *)callable;

  g_ptr_array_unref (self->arguments);
  g_ptr_array_unref (self->fills);
  fb_program_free (self->program);
}

static FbCallable *
load (FbRunner *runner, const FbSignature *signature, const FbRequest *tuned, GError **error)
{
  FbProgram *program = fb_spell_composites (signature->program, NULL, NULL);
  Callable *self = g_new (Callable, 1);

  *self = (Callable){ { runner, signature },
                      program,
                      tensors_by_value (program),
                      g_ptr_array_copy (signature->arguments, NULL, NULL) };
  for (guint i = 0, place; i < program->inputs->len; i++) {
    FbValue *input = program->inputs->pdata[i];

    if (g_ptr_array_find (signature->arguments, signature->program->inputs->pdata[i], &place)) {
      self->arguments->pdata[place] = input;
      continue;
    }

    g_autoptr (GBytes) memory = fb_runner_share_fill (runner, input, error);
    if (!memory) {
      unload (&self->parent);
      return NULL;
    }
    self->fills->pdata[input->id] =
      fb_tensor_wrap (&input->type, g_bytes_get_data (memory, NULL), memory);
  }
  return &self->parent;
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
  GPtrArray *placed = tensors_by_value (self->program);

  FB_EACH (FbValue, input, self->program->inputs)
    if (self->fills->pdata[input->id])
      placed->pdata[input->id] = fb_tensor_view (self->fills->pdata[input->id], &input->type, 0);
  for (guint i = 0; i < self->arguments->len; i++) {
    const FbValue *input = self->arguments->pdata[i];

    placed->pdata[input->id] = borrow (&input->type, tensors->arguments[i]);
  }
  for (guint i = 0; i < signature->results->len; i++) {
    const FbValue *value = fb_program_result (self->program, i);

    if (!placed->pdata[value->base->id]
        && fb_result_is_direct (&g_array_index (signature->results, FbCallResult, i), value))
      placed->pdata[value->base->id] = borrow (&value->base->type, tensors->results[i]);
  }
  return placed;
}

/* Arguments are written last, and from copies where the values lie in an argument themselves. */
static gboolean
deliver (const Callable *self, GPtrArray *found, const FbCallTensors *tensors, GError **error)
{
  const FbCallResult *results = (FbCallResult *)self->parent.signature->results->data;

  for (guint i = 0; i < found->len; i++) {
    FbTensor *tensor = found->pdata[i];

    if (results[i].updates < 0) {
      if (tensor->data != tensors->results[i])
        fb_tensor_assign (&(FbTensor){ results[i].type, tensors->results[i] }, tensor);
    } else if (fb_prim_is_source (fb_program_result (self->program, i)->base->prim)) {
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
  const Callable *self = (Callable *)callable;
  g_autoptr (GPtrArray) placed = place_values (self, tensors);
  /* The caller may use the same OpenBLAS, whose threads a run turns off. */
  int blas_threads = openblas_get_num_threads ();
  /* After a fork GLib would wait for ever for the thread that starts its others. */
  gboolean is_forked = getpid () != ((Runner *)callable->runner)->process;
  g_autoptr (GPtrArray) found = fb_cpu_execute (
    &(FbCpuRun){ self->program, .placed = (FbTensor **)placed->pdata, .is_serial = is_forked },
    error);

  if (openblas_get_num_threads () < blas_threads)
    openblas_set_num_threads (blas_threads);
  return found && deliver (self, found, tensors, error);
}

static gboolean
check (FbCallable *callable, GError **error)
{
  return TRUE;
}

static void
runner_free (FbRunner *self)
{
  g_free (self);
}

FbRunner *
fb_cpu_runner_new (void)
{
  Runner runner = { { describe, load, call, check, unload, fill, runner_free }, getpid () };

  return g_memdup2 (&runner, sizeof runner);
}
