/* Every op's gradients on the CPU, against the stored ones from PyTorch. */
#include "agree.h"
#include "cpu/cpu.h"
#include "gradient-cases.h"
#include "graph/expand.h"
#include "tests.h"

/* An FP8 gradient saturates. */
static FbTensor *
expected_tensor (JsonArray *values, const FbType *like)
{
  FbType type = fb_type (FB_F64, like->rank, like->shape);
  FbTensor *tensor = fb_tensor_new (&type, NULL);
  double limit = fb_dtype_is_fp8 (like->dtype) ? fb_dtype_max (like->dtype) : INFINITY;
  gint64 position = 0;

  g_assert_cmpint (fb_json_length (values), ==, fb_type_count (&type));
  FB_JSON_EACH (value, values)
    fb_tensor_set (tensor, position++, CLAMP (fb_json_as_real (value, 0), -limit, limit));
  return tensor;
}

/* The stored values have 8 digits. A backward pass rounds a few times in the narrowest float of the
 * forward's results, and once in the gradient's own dtype. */
static double
find_tolerance (const FbProgram *program, const FbValue *gradient)
{
  double epsilon = 0;

  FB_EACH (FbValue, value, program->values)
    if (fb_dtype_is_float (value->type.dtype) && !fb_dtype_is_fp8 (value->type.dtype)
        && !fb_prim_is_source (value->base->prim))
      epsilon = MAX (epsilon, fb_dtype_epsilon (value->type.dtype));
  return MAX (epsilon > 1e-4 ? 2 * epsilon : 32 * epsilon, 5e-8)
         + fb_dtype_epsilon (gradient->type.dtype);
}

/* Attention subtracts Σ dy · y, with y rounded, from terms as large as any of its gradients. So in
 * 16 bits a small gradient has the error of a large one. Gives that size, or 0 for other programs.
 */
static double
find_cancelled (const FbProgram *program, JsonObject *gradients)
{
  double largest = 0;
  gboolean cancels = FALSE;

  FB_EACH (FbPrim, prim, program->prims)
    cancels |=
      prim->kind == FB_PRIM_ATTENTION && fb_dtype_bits (prim->params.attention.weights) <= 16;
  FB_JSON_EACH_MEMBER (input, values, gradients)
    FB_JSON_EACH (value, fb_json_as_array (values))
      largest = MAX (largest, fabs (fb_json_as_real (value, 0)));
  return cancels ? largest : 0;
}

static char *
compare (const FbTensor *found, const FbTensor *expected, double tolerance, double cancelled)
{
  gint64 count = fb_type_count (&expected->type);
  g_autofree double *bounds = g_new (double, count);
  double typical = MAX (fb_test_magnitude (expected), cancelled);

  for (gint64 i = 0; i < count; i++)
    bounds[i] = tolerance * (fabs (fb_tensor_get (expected, i)) + typical);
  return fb_test_excess (found, expected, bounds);
}

static void
check (const FbCase *c, const char *port, JsonObject *gradients)
{
  g_autoptr (FbGraph) graph = fb_gradient_case_graph (c, port);
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) results = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, &error);
  guint i = program->results->len - json_object_get_size (gradients);

  g_assert_no_error (error);
  FB_JSON_EACH_MEMBER (input, values, gradients) {
    const FbValue *gradient = fb_program_result (program, i);
    const FbType *x = fb_node_get_type (fb_graph_find (graph, input), 0);
    g_autoptr (FbTensor) expected = expected_tensor (fb_json_as_array (values), x);
    g_autofree char *problem =
      compare (results->pdata[i++], expected, find_tolerance (program, gradient),
               find_cancelled (program, gradients));

    g_assert_true (gradient->type.dtype == x->dtype && fb_type_same_shape (&gradient->type, x));
    if (problem)
      g_test_fail_printf ("%s by %s in %s, layout %d: %s", port, input, fb_dtype_name (c->dtype),
                          c->layout, problem);
  }
}

static void
test_case (gconstpointer entry)
{
  static const FbCase forms[] = {
    { NULL, FB_F64, FB_CASE_SMALL, FB_CASE_STRIDED },
    { NULL, FB_F32, FB_CASE_SMALL, FB_CASE_DENSE },
    { NULL, FB_BF16, FB_CASE_SMALL, FB_CASE_NATIVE },
  };

  FB_JSON_EACH_MEMBER (port, gradients, fb_json_get_object ((JsonObject *)entry, "gradients"))
    for (gsize i = 0; i < G_N_ELEMENTS (forms); i++) {
      FbCase c = forms[i];

      c.entry = (JsonObject *)entry;
      check (&c, port, fb_json_as_object (gradients));
    }
}

static void
test_coverage (gconstpointer cases)
{
  for (const FbOp *const *at = fb_ops; *at; at++) {
    const FbOp *op = *at;
    gboolean is_covered =
      !op->inputs->name || !op->outputs->name || op->may_lack_gradient
      || g_str_equal (op->category, "Logic") || strstr (op->name, "_backward")
      || g_strv_contains ((const char *[]){ "index", "quantize", "floor_div", "detach", NULL },
                          op->name);

    FB_JSON_EACH_OBJECT (entry, (JsonArray *)cases)
      is_covered |= fb_case_has_op (entry, op->name) && fb_json_get (entry, "gradients");
    if (!is_covered)
      g_test_fail_printf ("no case has the gradient of %s", op->name);
  }
}

void
add_gradient_tests (JsonArray *cases)
{
  fb_cases_add_gradients (cases);
  g_test_add_data_func ("/ops/gradients/coverage", cases, test_coverage);
  FB_JSON_EACH_OBJECT (entry, cases) {
    g_autofree char *name = fb_case_test_name (entry);
    g_autofree char *path = g_strconcat ("/ops/gradients/", name, NULL);

    if (fb_json_get (entry, "gradients"))
      g_test_add_data_func (path, entry, test_case);
  }
}
