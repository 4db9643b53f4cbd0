/* Runs the primitives in order, and frees each tensor after its last reader. */
#include "cpu/run.h"

#include "cpu/step.h"
#include "plan/composites.h"

#include <time.h>

#define PROGRESS_US 2e5
#define LARGE_INPUT (16 << 20)

typedef void (*Kernel) (FbStep *step);

static void
store_constant (FbStep *step)
{
  const FbParams *params = &step->prim->params;

  g_assert (step->out[0]);
  if (fb_dtype_is_float (step->out[0]->type.dtype))
    fb_cpu_store (step->out[0], 0, 1, 1, &params->constant.real, FB_F64);
  else
    fb_cpu_store (step->out[0], 0, 1, 1, &params->constant.whole, FB_I64);
}

static Kernel
find_kernel (FbPrimKind kind)
{
  switch (kind) {
  case FB_PRIM_CONSTANT:
    return store_constant;
  case FB_PRIM_POINTWISE:
    return fb_cpu_pointwise;
  case FB_PRIM_INDEX:
    return fb_cpu_index;
  case FB_PRIM_REDUCE:
    return fb_cpu_reduce;
  case FB_PRIM_SOFTMAX:
    return fb_cpu_softmax;
  case FB_PRIM_NORM:
    return fb_cpu_norm;
  case FB_PRIM_MATMUL:
    return fb_cpu_matmul;
  case FB_PRIM_GROUPED_MATMUL:
    return fb_cpu_grouped_matmul;
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
    return fb_cpu_conv;
  case FB_PRIM_POOL:
    return fb_cpu_pool;
  case FB_PRIM_INTERPOLATE:
    return fb_cpu_interpolate;
  case FB_PRIM_CONCAT:
    return fb_cpu_concat;
  case FB_PRIM_GATHER:
    return fb_cpu_gather;
  case FB_PRIM_GATHER_ELEMENTS:
    return fb_cpu_gather_elements;
  case FB_PRIM_SCATTER:
    return fb_cpu_scatter;
  case FB_PRIM_SORT:
    return fb_cpu_sort;
  case FB_PRIM_SCAN:
    return fb_cpu_scan;
  case FB_PRIM_BITCAST:
    return fb_cpu_bitcast;
  case FB_PRIM_ATTENTION:
    return fb_cpu_attention;
  case FB_PRIM_ROUTING:
    return fb_cpu_routing;
  case FB_PRIM_ATTENTION_BACKWARD:
    return fb_cpu_attention_backward;
  case FB_PRIM_GROUPED_WEIGHTS:
    return fb_cpu_grouped_weights;
  case FB_PRIM_CONV_WEIGHTS:
    return fb_cpu_conv_weights;
  case FB_PRIM_INPUT:
  case FB_PRIM_VIEW:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  g_assert_not_reached ();
}

static double
now_us (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static FbTensor *
find_placed (const FbCpuRun *run, const FbValue *value)
{
  const FbTensor *tensor = run->placed ? run->placed[value->id] : NULL;

  return tensor ? fb_tensor_view (tensor, &tensor->type, 0) : NULL;
}

static FbTensor *
make_input (const FbCpuRun *run, FbStep *step)
{
  const FbFill *fill = &step->prim->fill;
  const FbType *type = &step->prim->outputs[0]->type;
  g_autofree char *digest = run->inputs ? fb_fill_digest (fill, type) : NULL;
  FbTensor *tensor = digest ? g_hash_table_lookup (run->inputs, digest) : NULL;

  if (tensor)
    return fb_tensor_view (tensor, type, 0);
  /* Values are drawn in row-major order, and then copied into any other layout. */
  if (fb_step_claim (step, fb_type_span (type) * (fb_type_has_layout (type, FB_ROW_MAJOR) ? 1 : 2)))
    tensor = fb_fill_make (fill, type, &step->error);
  if (tensor && digest)
    g_hash_table_insert (run->inputs, g_steal_pointer (&digest), fb_tensor_view (tensor, type, 0));
  return tensor;
}

static FbTensor *
make_view (const FbStep *step)
{
  const FbValue *view = step->prim->outputs[0];
  FbType type = view->type;

  g_assert (step->prim->operands[0]);
  type.dtype = step->in[0]->type.dtype;
  return fb_tensor_view (step->in[0], &type, view->offset - step->prim->operands[0]->offset);
}

static void
compute (const FbCpuRun *run, FbStep *step)
{
  const FbPrim *prim = step->prim;
  gboolean wide = run->precision == FB_CPU_WIDE && prim->kind != FB_PRIM_CONSTANT;

  step->compute = wide && prim->compute == FB_F32 ? FB_F64 : prim->compute;
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    if (!prim->outputs[slot])
      continue;

    FbType type = prim->outputs[slot]->type;
    if (wide && !prim->outputs[slot]->rounded && fb_dtype_is_float (type.dtype))
      type.dtype = FB_F64;
    step->out[slot] = find_placed (run, prim->outputs[slot]);
    if (!step->out[slot] && fb_step_claim (step, fb_type_span (&type)))
      step->out[slot] = fb_tensor_new (&type, &step->error);
  }
  if (step->error)
    return;

  find_kernel (prim->kind) (step);
  fb_step_finish (step);
}

static gboolean
computes (const FbPrim *prim)
{
  return !fb_prim_is_source (prim) && prim->kind != FB_PRIM_VIEW;
}

static gboolean
run_prim (const FbCpuRun *run, const FbPrim *prim, GThreadPool *threads, FbTensor **tensors,
          GError **error)
{
  g_autofree FbTensor **in = g_new0 (FbTensor *, MAX (prim->n_operands, 5));
  g_autofree FbTensor **out = g_new0 (FbTensor *, prim->n_outputs);
  g_autofree FbTensor **drafts = g_new0 (FbTensor *, prim->n_outputs);
  FbStep step = { prim,
                  .in = in,
                  .out = out,
                  .threads = threads,
                  .cancellable = run->cancellable,
                  .drafts = drafts };

  for (int slot = 0; slot < prim->n_operands; slot++)
    in[slot] = prim->operands[slot] ? tensors[prim->operands[slot]->id] : NULL;
  if (!fb_prim_check_indices (prim, in, error))
    return FALSE;

  double start = now_us ();
  if (prim->kind == FB_PRIM_INPUT && run->placed)
    step.out[0] = find_placed (run, prim->outputs[0]);
  else if (prim->kind == FB_PRIM_INPUT)
    step.out[0] = make_input (run, &step);
  else if (prim->kind == FB_PRIM_VIEW)
    step.out[0] = make_view (&step);
  else
    compute (run, &step);
  if (run->times)
    run->times[prim->id] = computes (prim) ? now_us () - start : 0;

  for (int slot = 0; slot < prim->n_outputs; slot++)
    if (prim->outputs[slot])
      tensors[prim->outputs[slot]->id] = step.out[slot];
  if (step.error) {
    g_propagate_prefixed_error (error, step.error, "%s: ", prim->node);
    return FALSE;
  }
  return !g_cancellable_set_error_if_cancelled (run->cancellable, error);
}

/* Fills @tensors with the cache's values that the results need. Returns for each primitive whether
 * it need not run. */
static gboolean *
take_known (const FbCpuRun *run, const FbDigest *digests, FbTensor **tensors)
{
  const FbProgram *program = run->program;
  g_autofree gboolean *is_wanted = g_new0 (gboolean, program->values->len + 1);
  gboolean *is_skipped = g_new0 (gboolean, program->prims->len + 1);

  for (guint i = program->prims->len; digests && i-- > 0;) {
    const FbPrim *prim = program->prims->pdata[i];
    double *time = run->times ? &run->times[i] : NULL;

    is_skipped[i] = TRUE;
    for (int slot = 0; slot < prim->n_outputs; slot++) {
      const FbValue *value = prim->outputs[slot];
      g_autoptr (FbTensor) known =
        value ? fb_value_cache_find (run->cache, digests[value->id], time) : NULL;

      if (value && (value->is_result || is_wanted[value->id])) {
        tensors[value->id] = g_steal_pointer (&known);
        is_skipped[i] &= tensors[value->id] != NULL;
      }
    }
    for (int slot = 0; !is_skipped[i] && slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        is_wanted[prim->operands[slot]->id] = TRUE;
    for (int slot = 0; !is_skipped[i] && slot < prim->n_outputs; slot++)
      if (prim->outputs[slot])
        g_clear_pointer (&tensors[prim->outputs[slot]->id], fb_tensor_free);
    if (run->n_reused)
      *run->n_reused += is_skipped[i] && computes (prim);
  }
  return is_skipped;
}

static void
keep (const FbCpuRun *run, const FbPrim *prim, const FbDigest *digests, FbTensor *const *tensors)
{
  for (int slot = 0; digests && computes (prim) && slot < prim->n_outputs; slot++) {
    const FbValue *value = prim->outputs[slot];
    const FbTensor *tensor = value ? tensors[value->id] : NULL;

    if (tensor && fb_value_cache_admit (run->cache, digests[value->id], &tensor->type))
      fb_value_cache_add (run->cache, digests[value->id], fb_tensor_view (tensor, &tensor->type, 0),
                          run->times ? run->times[prim->id] : 0);
  }
}

/* Whether it is time to tell the progress again. */
static gboolean
is_due (const FbCpuRun *run, double *told)
{
  if (!run->progress || now_us () - *told < PROGRESS_US)
    return FALSE;
  *told = now_us ();
  return TRUE;
}

static gboolean
is_slow_to_load (const FbCpuRun *run, const FbPrim *input)
{
  const FbType *type = &input->outputs[0]->type;
  g_autofree char *digest =
    fb_type_span (type) > LARGE_INPUT ? fb_fill_digest (&input->fill, type) : NULL;

  return digest && !g_hash_table_contains (run->inputs, digest);
}

/* Inputs that outlast the run are made first, which takes most of a model's first run. */
static gboolean
load_inputs (const FbCpuRun *run, gboolean *is_skipped, FbTensor **tensors, GError **error)
{
  const GPtrArray *inputs = run->program->inputs;
  double told = now_us ();

  for (guint i = 0; run->inputs && i < inputs->len; i++) {
    const FbPrim *prim = ((const FbValue *)inputs->pdata[i])->prim;

    if (is_due (run, &told)
        || (run->progress && !is_skipped[prim->id] && is_slow_to_load (run, prim)))
      run->progress ("Loading inputs and weights", (int)i, (int)inputs->len, run->data);
    if (!is_skipped[prim->id] && !run_prim (run, prim, NULL, tensors, error))
      return FALSE;
    is_skipped[prim->id] = TRUE;
  }
  return TRUE;
}

static GPtrArray *
execute (const FbCpuRun *run, GError **error)
{
  const FbProgram *program = run->program;
  g_autofree FbTensor **tensors = g_new0 (FbTensor *, program->values->len + 1);
  g_autofree guint *reads = g_new0 (guint, program->values->len + 1);
  g_autofree FbDigest *digests = run->cache ? fb_value_cache_open (run->cache, program) : NULL;
  g_autofree gboolean *is_skipped = take_known (run, digests, tensors);
  GThreadPool *threads = fb_cpu_threads_new ();
  GPtrArray *results = NULL;
  gboolean ok = load_inputs (run, is_skipped, tensors, error);
  double told = now_us ();

  if (run->is_serial)
    g_thread_pool_set_max_threads (threads, 0, NULL);
  FB_EACH (FbPrim, prim, program->prims) {
    if (ok && is_due (run, &told)) {
      g_autofree char *text = g_strdup_printf ("Running %s", prim->node);

      run->progress (text, (int)prim->id, (int)program->prims->len, run->data);
    }
    ok = ok && (is_skipped[prim->id] || run_prim (run, prim, threads, tensors, error));
    if (!ok)
      break;
    keep (run, prim, digests, tensors);
    for (int slot = 0; slot < prim->n_operands; slot++) {
      const FbValue *value = prim->operands[slot];

      if (value && ++reads[value->id] == value->users->len && !value->is_result)
        g_clear_pointer (&tensors[value->id], fb_tensor_free);
    }
  }
  g_thread_pool_free (threads, FALSE, FALSE);

  if (ok) {
    results = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
    FB_EACH (FbResult, result, program->results) {
      const FbTensor *tensor = tensors[result->value->id];

      g_ptr_array_add (results, fb_tensor_view (tensor, &tensor->type, 0));
    }
  }
  for (guint i = 0; i < program->values->len; i++)
    g_clear_pointer (&tensors[i], fb_tensor_free);
  return results;
}

GPtrArray *
fb_cpu_execute (const FbCpuRun *run, GError **error)
{
  g_autoptr (FbProgram) spelt = fb_spell_composites (run->program, NULL, NULL);
  FbCpuRun own = *run;

  g_assert ((!run->times && !run->placed) || spelt == run->program);
  own.program = spelt;
  return execute (&own, error);
}

GPtrArray *
fb_cpu_run (const FbProgram *program, FbCpuPrecision precision, GCancellable *cancellable,
            GError **error)
{
  return fb_cpu_execute (&(FbCpuRun){ program, precision, cancellable }, error);
}
