/* Gradients against finite differences, on the random graphs with every float in f64. For each wire
 * y and each input x, Σ grad · v must be the slope of Σ dy · y along a random direction v. */
#include "agree.h"
#include "cpu/cpu.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "graph/file.h"
#include "plan/rewriter.h"
#include "property.h"

#define USUAL_COUNT 1000
#define STEP 1e-6
/* Moves every input off the ties and kinks that narrow dtypes and written fills put it on. */
#define JITTER 1e-3
#define TOLERANCE 1e-6

typedef struct {
  GHashTable *seen; /* "op port" and "op mode" for what a nonzero gradient went through */
  guint checked, too_rough;
} Tally;

static FbFill
noise_for (const char *id, guint salt)
{
  return (FbFill){ FB_FILL_UNIFORM, -1, 1, { g_str_hash (id), salt } };
}

static FbValue *
add_noise (FbBuilder *b, FbValue *x, guint salt, double size)
{
  FbType type = fb_type (FB_F64, x->type.rank, x->type.shape);
  FbFill fill = noise_for (x->prim->node, salt);
  FbValue *noise = fb_binary (b, FB_FN_MUL, fb_input (b, &type, &fill), fb_real (b, FB_F64, size));

  type = x->type;
  type.dtype = FB_F64;
  return fb_arrange (b, fb_binary (b, FB_FN_ADD, x, noise), &type);
}

/* Runs @program with no rounding of any float, and the input @moved @step along its direction. */
static GPtrArray *
run_exactly (const FbProgram *program, const char *moved, double step)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, old, program->prims) {
    fb_rewriter_keep (r, old);
    for (int slot = 0; slot < old->n_outputs && old->kind != FB_PRIM_VIEW; slot++) {
      FbValue *y = fb_rewriter_get (r, old->outputs[slot]);

      if (!y || !fb_dtype_is_float (y->type.dtype) || old->kind == FB_PRIM_CONSTANT)
        continue;
      y->rounded = FALSE;
      if (old->kind != FB_PRIM_INPUT) {
        y->type.dtype = y->prim->compute = FB_F64;
      } else if (y->port) {
        y = add_noise (r->b, y, 0, JITTER);
        fb_rewriter_set (r, old->outputs[slot],
                         add_noise (r->b, y, 1, g_strcmp0 (old->node, moved) == 0 ? step : 0));
      }
    }
  }

  g_autoptr (FbProgram) exact = fb_rewriter_finish (r);
  return fb_cpu_run (exact, FB_CPU_WIDE, NULL, NULL);
}

/* Σ x · y over the finite cells of @x. @size gains the sum of the terms' magnitudes. */
static double
dot (const FbTensor *x, const FbTensor *y, double *size)
{
  double sum = 0;

  for (gint64 i = 0; i < fb_type_count (&x->type); i++) {
    double term = isinf (fb_tensor_get (x, i)) ? 0 : fb_tensor_get (x, i) * fb_tensor_get (y, i);

    sum += term;
    *size += fabs (term);
  }
  return sum;
}

static gboolean
has_infinity (const FbTensor *tensor)
{
  FbStats stats;

  fb_tensor_stats (tensor, &stats);
  return stats.inf > 0;
}

/* @program gives y and dy. @noise gets how far roundings in f64 may move the slope. */
static double
find_slope (const FbProgram *program, const char *x, double step, double *noise)
{
  g_autoptr (GPtrArray) above = run_exactly (program, x, step);
  g_autoptr (GPtrArray) below = run_exactly (program, x, -step);
  double size = 0, slope;

  /* Only the statistics of a fully masked row are infinite, and have a gradient of 0. */
  if (!above || !below
      || (has_infinity (above->pdata[0])
          && g_strcmp0 (fb_program_result (program, 0)->port, "stats") != 0))
    return NAN;
  slope =
    dot (above->pdata[0], above->pdata[1], &size) - dot (below->pdata[0], below->pdata[1], &size);
  *noise = 1e-14 * size / step;
  return slope / (2 * step);
}

/* Adds dy and a grad node "by.ID" for each of @inputs. */
static void
differentiate (FbGraph *graph, FbNode *node, int slot, GPtrArray *inputs)
{
  const FbType *type = fb_node_get_type (node, slot);
  FbNode *dy = fb_graph_add (
    graph, "input", "dy", fb_json_object ("shape", fb_json_ints (type->shape, type->rank), NULL));

  FB_EACH (FbNode, input, inputs) {
    g_autofree char *id = g_strconcat ("by.", input->id, NULL);
    FbNode *grad = fb_graph_add (graph, "grad", id, NULL);

    g_assert_true (fb_graph_connect (graph, node, slot, grad, "y", NULL));
    g_assert_true (fb_graph_connect (graph, input, 0, grad, "x", NULL));
    g_assert_true (fb_graph_connect (graph, dy, 0, grad, "dy", NULL));
  }
}

static void
note_coverage (Tally *tally, FbGraph *graph, FbNode *y, int slot, FbNode *x)
{
  const char *op = y->op->name;

  tally->checked++;
  g_hash_table_add (tally->seen, g_strdup (op));
  g_hash_table_add (tally->seen, g_strdup_printf ("%s %s", op, y->op->outputs[slot].name));
  g_hash_table_add (tally->seen,
                    g_strdup_printf ("%s %s", op, fb_json_get_string (y->attrs, "mode", "")));
  for (int i = 0; i < y->n_wires; i++)
    if (fb_graph_depends_on (graph, y->wires[i].from, x))
      g_hash_table_add (tally->seen, g_strdup_printf ("%s %s", op, y->wires[i].port));
}

/* Where the slope depends on the step there is a jump within it, or a pole. */
static char *
check_input (Tally *tally, const FbProgram *forward, const FbNode *x, const FbTensor *gradient,
             gboolean *is_telling)
{
  FbType type = fb_type (FB_F64, gradient->type.rank, gradient->type.shape);
  FbFill fill = noise_for (x->id, 1);
  g_autoptr (FbTensor) direction = fb_fill_make (&fill, &type, NULL);
  double size = 0, noise = 0, found = dot (gradient, direction, &size);
  double slope = find_slope (forward, x->id, STEP, &noise), bound = TOLERANCE * size + noise;

  *is_telling = fabs (found - slope) <= bound && fabs (slope) > 10 * bound;
  if (fabs (found - slope) <= bound || isnan (slope))
    return NULL;
  if (!(fabs (find_slope (forward, x->id, STEP / 4, &noise) - slope) <= 1e-4 * fabs (found - slope))
      && !isnan (found)) {
    tally->too_rough++;
    return NULL;
  }
  return g_strdup_printf ("by %s it gives %.10g, but the slope is %.10g", x->id, found, slope);
}

/* The gradients of quantize and detach are not their slopes, by design. */
static gboolean
passes_straight_through (FbGraph *graph, FbNode *y)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if ((g_str_equal (node->op->name, "quantize") || g_str_equal (node->op->name, "detach"))
        && fb_graph_depends_on (graph, y, node))
      return TRUE;
  return FALSE;
}

/* f8e8m0 has neither a sign nor a zero. */
static gboolean
can_hold_gradient (FbDtype dtype)
{
  return fb_dtype_is_float (dtype) && dtype != FB_F8E8M0;
}

static char *
check_wire (Tally *tally, const char *text, const char *source)
{
  g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, NULL, NULL);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new ();
  g_autoptr (GPtrArray) ids = g_ptr_array_new_null_terminated (8, g_free, TRUE);
  int slot;
  FbNode *y = fb_graph_find_port (graph, source, &slot, NULL);

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if (node->op == &fb_op_input && can_hold_gradient (fb_node_get_type (node, 0)->dtype)
        && fb_graph_depends_on (graph, y, node)) {
      g_ptr_array_add (inputs, node);
      g_ptr_array_add (ids, g_strconcat ("by.", node->id, NULL));
    }
  if (inputs->len == 0 || passes_straight_through (graph, y))
    return NULL;
  differentiate (graph, y, slot, inputs);

  g_autoptr (FbProgram) backward = fb_graph_expand_ports (graph, (const char **)ids->pdata, NULL);
  g_autoptr (FbProgram) forward =
    fb_graph_expand_ports (graph, (const char *[]){ source, "dy", NULL }, NULL);
  /* An error says that some node has no gradient. */
  g_autoptr (GPtrArray) gradients =
    fb_graph_has_errors (graph) ? NULL : run_exactly (backward, NULL, 0);

  for (guint i = 0; gradients && i < inputs->len; i++) {
    gboolean is_telling;
    g_autofree char *problem =
      check_input (tally, forward, inputs->pdata[i], gradients->pdata[i], &is_telling);

    if (problem)
      return g_strdup_printf ("the gradient of %s: %s", source, problem);
    if (is_telling)
      note_coverage (tally, graph, y, slot, inputs->pdata[i]);
  }
  return NULL;
}

static char *
matches_slopes (const FbOracle *oracle, gpointer tally)
{
  g_autoptr (FbGraph) graph = fb_graph_parse (oracle->text, -1, NULL, NULL);
  char *problem = NULL;

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    for (int slot = 0; !problem && node->n_wires && node->op->outputs[slot].name; slot++) {
      const FbType *type = fb_node_get_type (node, slot);
      g_autofree char *source = fb_node_format_port (node, slot);

      if (type && fb_dtype_is_float (type->dtype))
        problem = check_wire (tally, oracle->text, source);
    }
  return problem;
}

/* Ops and modes whose gradient is zero or is not their slope, or that have none. */
static const char *const flat[] = {
  "index",    "ceil",   "floor",  "round",  "sign", "floor_div",
  "quantize", "detach", "argmax", "argmin", NULL,
};

static void
expect_seen (const Tally *tally, const char *op, const char *detail)
{
  g_autofree char *feature = g_strjoin (" ", op, detail, NULL);

  if (!g_strv_contains (flat, detail ? detail : op)
      && !g_hash_table_contains (tally->seen, feature))
    g_test_fail_printf ("no gradient went through %s", feature);
}

static void
check_coverage (const Tally *tally)
{
  static const char *const ports[] = {
    "softmax sink",
    "softmax stats",
    "softmax max",
    "softmax sum_exp",
    "matmul_fp8 a",
    "matmul_fp8 b",
    "matmul_fp8 descale_a",
    "matmul_fp8 scale_c",
    "matmul_fp8 amax_c",
    "moe_grouped_matmul token",
    "moe_grouped_matmul weight",
    "moe_grouped_matmul bias",
    "sdpa k",
    "sdpa bias",
    "sdpa sink",
    "sdpa stats",
    "sdpa_fp8 k",
    "sdpa_fp8 scale_s",
    "batch_norm var",
    "grad y",
    "grad dy",
  };

  for (const FbOp *const *at = fb_ops; *at; at++) {
    const FbOp *op = *at;
    const FbAttr *mode = fb_attr_find (op->attrs, "mode");

    if (!op->inputs->name || !op->outputs->name || op->may_lack_gradient
        || (g_str_equal (op->category, "Logic") && !g_str_equal (op->name, "select")))
      continue;
    expect_seen (tally, op->name, NULL);
    for (const char *const *choice = mode ? mode->choices : NULL; choice && *choice; choice++)
      expect_seen (tally, op->name, *choice);
  }
  for (gsize i = 0; i < G_N_ELEMENTS (ports); i++)
    expect_seen (tally, ports[i], NULL);
}

static void
test_finite_differences (void)
{
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  Tally tally = { seen };

  fb_for_all_graphs (USUAL_COUNT, matches_slopes, &tally, NULL);
  g_test_message ("%u nonzero slopes matched; %u had a jump within the step", tally.checked,
                  tally.too_rough);
  g_assert_cmpuint (tally.too_rough, <=, tally.checked / 50);
  if (!g_getenv ("FUSEBOARD_TEST_GRAPHS") && !g_getenv ("FUSEBOARD_TEST_SHARD"))
    check_coverage (&tally);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/random/finite-differences", test_finite_differences);
  return g_test_run ();
}
