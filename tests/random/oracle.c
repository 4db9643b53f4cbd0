#include "oracle.h"

#include "agree.h"
#include "cpu/cpu.h"
#include "graph/expand.h"
#include "graph/file.h"
#include "plan/rewriter.h"

#define NOISY_RUNS 6
#define MARGIN 5
/* The most that the bounds may be, as a share of the values. */
#define LOOSEST 0.2

static FbValue *
noise (FbRewriter *r, GRand *rand, const FbType *like, double middle, double amplitude)
{
  /* Roundings may lean one way throughout a tensor. */
  double lean = amplitude * g_rand_double_range (rand, -0.5, 0.5);
  FbFill fill = {
    FB_FILL_UNIFORM, middle + lean - amplitude, middle + lean + amplitude, { g_rand_int (rand) }
  };
  FbType type = fb_type (FB_F64, like->rank, like->shape);

  return fb_input (r->b, &type, &fill);
}

static FbValue *
shake (FbRewriter *r, GRand *rand, FbValue *x, double relative, double absolute)
{
  FbValue *y = fb_binary (r->b, FB_FN_MUL, x, noise (r, rand, &x->type, 1, relative));
  FbType type = x->type;

  type.dtype = FB_F64;
  if (absolute > 0)
    y = fb_binary (r->b, FB_FN_ADD, y, noise (r, rand, &x->type, 0, absolute));
  return fb_arrange (r->b, y, &type);
}

/* How far off the arithmetic of @prim may take its operands to be. */
static double
arithmetic_noise (const FbProgram *program, const FbPrim *prim)
{
  double amplitude = 16 * fb_dtype_epsilon (prim->compute);

  for (int slot = 0; fb_prim_multiplies (prim) && prim->compute == FB_F32 && slot < 2; slot++) {
    FbDtype dtype = prim->operands[slot]->type.dtype;

    if (fb_dtype_is_fp8 (dtype) || (program->tf32 && dtype != FB_F16 && dtype != FB_BF16))
      amplitude = 0x1p-10;
  }
  if (fb_prim_is_attention (prim) && prim->compute == FB_F32 && program->tf32)
    amplitude = 0x1p-10;
  return amplitude;
}

static void
repeat_noisily (FbRewriter *r, GRand *rand, const FbPrim *prim)
{
  g_autofree FbValue **operands = fb_rewriter_operands (r, prim);
  double arithmetic = arithmetic_noise (r->from, prim);

  for (int slot = 0; slot < prim->n_operands; slot++)
    if (operands[slot] && fb_dtype_is_float (operands[slot]->type.dtype))
      operands[slot] = shake (r, rand, operands[slot], arithmetic, 0);
  /* Noise on the values stands for the rounding of their weights, to bf16 at the least. */
  if (prim->kind == FB_PRIM_ATTENTION)
    operands[FB_ATTENTION_V] = shake (
      r, rand, operands[FB_ATTENTION_V],
      MIN (fb_dtype_epsilon (prim->params.attention.weights), fb_dtype_epsilon (FB_BF16)), 0);
  /* Backward, that on dy stands for the rounding of the weights and of the scores' gradient. */
  if (prim->kind == FB_PRIM_ATTENTION_BACKWARD)
    operands[FB_ATTENTION_DY] = shake (r, rand, operands[FB_ATTENTION_DY],
                                       fb_dtype_epsilon (prim->params.attention.weights), 0);
  fb_rewriter_repeat (r, prim, operands);

  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const FbValue *y = prim->outputs[slot];

    if (!y || !fb_dtype_is_float (y->type.dtype))
      continue;
    /* A rounded value may fall to the other side. A result's own rounding is allowed for apart. */
    double share = !y->users->len ? 0 : y->rounded ? 1 : 0.5;
    fb_rewriter_set (
      r, y,
      shake (r, rand, fb_rewriter_get (r, y), arithmetic + share * fb_dtype_epsilon (y->type.dtype),
             fb_dtype_epsilon (prim->compute) + share * fb_dtype_tiny (y->type.dtype)));
  }
}

static FbProgram *
with_noise (FbGraph *graph, const FbProgram *program, GRand *rand)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, prim, program->prims) {
    g_autofree FbValue **operands = fb_rewriter_operands (r, prim);
    const FbNode *node = fb_graph_find (graph, prim->node);
    gboolean copies = prim->kind == FB_PRIM_GATHER || prim->kind == FB_PRIM_GATHER_ELEMENTS
                      || node->op == &fb_op_output;

    if (prim->kind == FB_PRIM_VIEW)
      fb_rewriter_set (r, prim->outputs[0], fb_builder_repeat_view (r->b, prim, operands[0]));
    else if ((node->note && !prim->is_backward) || fb_prim_output (prim)->type.dtype == FB_BOOL
             || prim->compute == FB_I64 || fb_prim_is_source (prim)
             || (copies && prim->outputs[0]->type.dtype == prim->operands[0]->type.dtype))
      fb_rewriter_repeat (r, prim, operands);
    else
      repeat_noisily (r, rand, prim);
  }
  return fb_rewriter_finish (r);
}

/* Whether no node gives a number that might overflow f16 on one back end alone, or just what
 * rounding leaves of zeros, as the gradient of a norm's sum is. */
static gboolean
is_tame (FbGraph *graph)
{
  g_autoptr (GPtrArray) sources = g_ptr_array_new_null_terminated (16, NULL, TRUE);

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    g_ptr_array_add (sources, (gpointer)node->id);

  g_autoptr (FbProgram) program =
    fb_graph_expand_ports (graph, (const char *const *)sources->pdata, NULL);
  g_autoptr (GPtrArray) tensors = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  if (!tensors)
    return FALSE;
  FB_EACH (FbTensor, tensor, tensors) {
    FbStats stats;

    fb_tensor_stats (tensor, &stats);
    if (MAX (stats.max, -stats.min) > 0 && MAX (stats.max, -stats.min) < 1e-12)
      return FALSE;
    if (stats.max > 3e4 || stats.min < -3e4
        || 3 * (stats.nan + stats.inf) > 2 * fb_type_count (&tensor->type))
      return FALSE;
  }
  return TRUE;
}

static gboolean
widen_spread (const FbTensor *expected, const FbTensor *noisy, double *spread)
{
  for (gint64 i = 0, count = fb_type_count (&expected->type); i < count; i++) {
    double wanted = fb_tensor_get (expected, i), value = fb_tensor_get (noisy, i);

    if (isfinite (wanted) && isfinite (value))
      spread[i] = MAX (spread[i], fabs (value - wanted));
    else if (wanted != value && !(isnan (wanted) && isnan (value)))
      return FALSE;
  }
  return TRUE;
}

/* Turns the spreads into bounds. A few runs say little about one element, so the others vouch. */
static gboolean
settle_bounds (const FbTensor *expected, FbDtype dtype, double *bounds)
{
  gint64 count = fb_type_count (&expected->type);
  double typical = fb_test_magnitude (expected), usual = 0;

  for (gint64 i = 0; i < count; i++)
    usual += bounds[i] * bounds[i] / (double)count;
  usual = sqrt (usual);
  for (gint64 i = 0; i < count; i++) {
    double size = fabs (fb_tensor_get (expected, i));
    double spread = MAX (bounds[i], size > typical ? usual * size / typical : usual);

    bounds[i] = MARGIN * spread + fb_dtype_epsilon (dtype) * size + fb_dtype_tiny (dtype);
  }
  return MARGIN * usual <= LOOSEST * typical;
}

FbOracle *
fb_oracle_new (JsonObject *file)
{
  g_autofree char *text = fb_json_format_object (file, FB_JSON_LINE);
  g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, NULL, NULL);
  g_autoptr (FbOracle) oracle = g_new0 (FbOracle, 1);
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);

  if (fb_graph_has_errors (graph) || !is_tame (graph))
    return NULL;
  oracle->text = g_steal_pointer (&text);
  oracle->program = fb_graph_expand (graph, NULL);
  oracle->expected = fb_cpu_run (oracle->program, FB_CPU_WIDE, NULL, NULL);
  oracle->bounds = g_ptr_array_new_with_free_func (g_free);
  FB_EACH (FbTensor, expected, oracle->expected)
    g_ptr_array_add (oracle->bounds, g_new0 (double, fb_type_count (&expected->type)));

  for (int run = 0; run < NOISY_RUNS; run++) {
    g_autoptr (FbProgram) program = with_noise (graph, oracle->program, rand);
    g_autoptr (GPtrArray) noisy = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);

    for (guint i = 0; i < noisy->len; i++)
      if (!widen_spread (oracle->expected->pdata[i], noisy->pdata[i], oracle->bounds->pdata[i]))
        return NULL;
  }
  for (guint i = 0; i < oracle->expected->len; i++) {
    const FbResult *result = oracle->program->results->pdata[i];

    if (!fb_graph_find (graph, result->name)->note
        && !settle_bounds (oracle->expected->pdata[i], result->value->type.dtype,
                           oracle->bounds->pdata[i]))
      return NULL;
  }
  return g_steal_pointer (&oracle);
}

void
fb_oracle_free (FbOracle *oracle)
{
  g_clear_pointer (&oracle->program, fb_program_free);
  g_clear_pointer (&oracle->expected, g_ptr_array_unref);
  g_clear_pointer (&oracle->bounds, g_ptr_array_unref);
  g_free (oracle->text);
  g_free (oracle);
}

char *
fb_oracle_judge (const FbOracle *oracle, GPtrArray *found)
{
  for (guint i = 0; i < oracle->expected->len; i++) {
    const FbResult *result = oracle->program->results->pdata[i];
    g_autofree char *problem =
      fb_test_excess (found->pdata[i], oracle->expected->pdata[i], oracle->bounds->pdata[i]);

    if (problem)
      return g_strdup_printf ("%s: %s", result->name, problem);
  }
  return NULL;
}
