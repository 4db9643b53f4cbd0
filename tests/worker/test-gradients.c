/* What the manual promises of gradients, through the command line. The values are worked by hand.
 */
#include "graph/block.h"
#include "graph/edit.h"
#include "nodes.h"
#include "rig.h"
#include "tensor/file.h"

#include <math.h>

void add_gradient_tests (const char *device);

#define LIST(id, dtype, values)                                                                    \
  NODE (id, "input", "", "'dtype':'" dtype "','fill':{'kind':'values','values':" values "}")
#define X(values) LIST ("x", "f32", values)
#define ON(id, op, x, attrs) NODE (id, op, "'x':'" x "'", attrs)
#define GRAD(id, y, x) NODE (id, "grad", "'y':'" y "','x':'" x "'", "")
#define GRAD_WITH(id, y, x, dy) NODE (id, "grad", "'y':'" y "','x':'" x "','dy':'" dy "'", "")
/* Ends a list of nodes. */
#define RESULT(x) "{'id':'out','op':'output','inputs':{'x':'" x "'}}"
#define BY_X(y) GRAD ("g", y, "x") RESULT ("g")
#define WEIGHTED_BY_X(y, dy) LIST ("dy", "f32", dy) GRAD_WITH ("g", y, "x", "dy") RESULT ("g")
#define FAKE_QUANTIZE(attrs, global)                                                               \
  NODE ("q", "quantize", "'x':'x'" global, attrs)                                                  \
  NODE ("y", "dequantize", "'x':'q','scale':'q:scale'" global, "'block':[2],'dtype':'f32'")

/* y = x · gain³, with a gain for each pass. */
#define PASSES                                                                                     \
  "{'fuseboard':1,'blocks':{'layer':{'nodes':[{'id':'x','op':'argument'}," NODE (                  \
    "gain", "input", "", "'shape':[1],'fill':{'kind':'constant','value':2},'weight':true")         \
    BINARY ("up", "mul", "x", "gain") "{'id':'y','op':'output','inputs':{'x':'up'}}]}},'nodes':"   \
                                      "[" X ("[1,2]") "{'id':'layers','op':'block','inputs':{'x':" \
                                                      "'x'},'attrs':{'block':'layer','repeat':3}}"

static const char *
device_option (Rig *rig)
{
  return g_str_equal (text_at (fb_client_get_device (rig->client), "kind"), "cpu")
           ? "--device=cpu"
           : "--device=cuda";
}

static FbTestRun *
run_with (Rig *rig, const char *graph, const char *first, const char *second)
{
  g_autofree char *path = fb_test_graph_file ("g.json", "%s", graph);
  FbTestRun *run =
    fb_test_cli ("run", path, device_option (rig), "--quick", "--json", first, second, NULL);

  g_assert_cmpstr (run->status == 0 ? "" : run->out, ==, "");
  return run;
}

static char *
format_saved (const char *id)
{
  g_autofree char *name = g_strconcat (id, ".npy", NULL), *path = fb_test_path (name);
  g_autoptr (FbTensor) tensor = fb_tensor_file_load (path, NULL, NULL);
  GString *text = g_string_new (NULL);

  for (gint64 i = 0; i < fb_type_count (&tensor->type); i++)
    g_string_append_printf (text, i ? " %.5g" : "%.5g", fb_tensor_get (tensor, i) + 0.0);
  return g_string_free (text, FALSE);
}

static void
test_contract (Rig *rig)
{
  /* clang-format off */
  static const struct {
    const char *nodes, *expected;
  } cases[] = {
    { X ("[1,2]") LIST ("z", "f32", "[3]") UNARY ("y", "exp", "z") BY_X ("y"), "0 0" },
    { X ("[1,2]") UNARY ("y", "neg", "x") UNARY ("later", "exp", "y") GRAD ("g", "y", "later") RESULT ("g"), "0 0" },
    { X ("[1,2]") BY_X ("x"), "1 1" },
    /* By an intermediate, the way round it does not count. */
    { X ("[1,2]") UNARY ("h", "identity", "x") BINARY ("y", "mul", "h", "x") GRAD ("g", "y", "h") RESULT ("g"), "1 2" },
    { X ("[1,2]") "{'id':'h','op':'exp','inputs':{'x':'x'},'bypass':true}," BINARY ("y", "mul", "h", "x") GRAD ("g", "y", "h") RESULT ("g"), "1 2" },
    { LIST ("z", "f64", "[1,2]") SCALAR ("x", "0.5") BINARY ("y", "mul", "z", "x") BY_X ("y"), "3" },
    { X ("[[1,2],[3,4]]") UNARY ("y", "neg", "x") WEIGHTED_BY_X ("y", "[5,6]"), "-5 -6 -5 -6" },
    /* Roundings. */
    { X ("[1.01,1000]") ON ("n", "cast", "x", "'dtype':'f8e4m3'") ON ("y", "cast", "n", "'dtype':'f32'") WEIGHTED_BY_X ("y", "[1.01,700]"), "1.01 700" },
    { X ("[1.3,-7,0,0]") FAKE_QUANTIZE ("'dtype':'i8','block':[2]", "") WEIGHTED_BY_X ("y", "[1,2,3,4]"), "1 2 3 4" },
    { X ("[1.3,-7,5,9]") FAKE_QUANTIZE ("'dtype':'i4','block':[2],'scale_dtype':'f16'", "") WEIGHTED_BY_X ("y", "[1,2,3,4]"), "1 2 3 4" },
    { X ("[1.3,-7,5,9]") FAKE_QUANTIZE ("'dtype':'f4e2m1','block':[2],'scale_dtype':'f8e8m0'", "") WEIGHTED_BY_X ("y", "[1,2,3,4]"), "1 2 3 4" },
    { X ("[1.3,-7,5,9]") ON ("n", "cast", "x", "'dtype':'f4e2m1'") ON ("y", "cast", "n", "'dtype':'f32'") WEIGHTED_BY_X ("y", "[1,2,3,4]"), "1 2 3 4" },
    { X ("[1.3,-7,5,9]") ON ("top", "reduce", "x", "'mode':'amax'") FAKE_QUANTIZE ("'dtype':'f8e4m3','block':[2]", ",'global_scale':'top'")
      WEIGHTED_BY_X ("y", "[1,2,3,4]"), "1 2 3 4" },
    { X ("[1.3,-7]") ON ("n", "cast", "x", "'dtype':'i32'") ON ("y", "cast", "n", "'dtype':'f32'") BY_X ("y"), "0 0" },
    { X ("[1.3,-7]") UNARY ("r", "round", "x") UNARY ("f", "floor", "x") BINARY ("y", "add", "r", "f") BY_X ("y"), "0 0" },
    { X ("[1.3,-7]") UNARY ("fixed", "detach", "x") BINARY ("y", "mul", "fixed", "x") BY_X ("y"), "1.3 -7" },
    /* Ties and kinks. */
    { X ("[-1,0,1]") UNARY ("y", "relu", "x") BY_X ("y"), "0 0 1" },
    { X ("[-1,0,1,6]") ON ("y", "relu", "x", "'slope':0.5,'max':6") BY_X ("y"), "0.5 0.5 1 0" },
    { X ("[-1,0,1]") UNARY ("y", "abs", "x") BY_X ("y"), "-1 0 1" },
    { X ("[-1,0,1,2]") ON ("y", "clamp", "x", "'min':0,'max':1") BY_X ("y"), "0 1 1 0" },
    { X ("[1,2,3]") SCALAR ("two", "2") BINARY ("y", "max", "x", "two") BY_X ("y"), "0 0.5 1" },
    { X ("[3,1,3]") ON ("y", "reduce", "x", "'mode':'max'") BY_X ("y"), "0.5 0 0.5" },
    { X ("[[2,0,3],[0,5,0]]") ON ("y", "reduce", "x", "'mode':'prod','axes':[1]") BY_X ("y"), "0 6 0 0 0 0" },
    { X ("[0,0]") ON ("y", "reduce", "x", "'mode':'norm2'") BY_X ("y"), "0 0" },
    { X ("[0,2]") SCALAR ("zero", "0") BINARY ("y", "pow", "x", "zero") BY_X ("y"), "0 0" },
    /* Fully masked rows. */
    { X ("[['-inf','-inf'],[0,0]]") UNARY ("y", "softmax", "x") WEIGHTED_BY_X ("y", "[4,0]"), "0 0 1 -1" },
    { X ("[['-inf','-inf'],[0,0]]") UNARY ("y", "softmax", "x") BY_X ("y:stats"), "0 0 0.5 0.5" },
    { X ("[['-inf','-inf'],[0,0]]") UNARY ("y", "log_softmax", "x") WEIGHTED_BY_X ("y", "[4,0]"), "0 0 2 -2" },
    { X ("[['-inf','-inf'],[0,0]]") LIST ("t", "i64", "[-100,1]") NODE ("y", "cross_entropy", "'logits':'x','targets':'t'", "") BY_X ("y"), "0 0 0.5 -0.5" },
    /* The second derivative of x³, and a path. */
    { X ("[1,2]") SCALAR ("three", "3") BINARY ("y", "pow", "x", "three") GRAD ("first", "y", "x") BY_X ("first"), "6 12" },
    { PASSES "," GRAD ("g", "layers", "layers/0/up") RESULT ("g") "]}", "4 4" },
  };
  /* clang-format on */

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    fb_test_run_free (run_with (rig, cases[i].nodes, "--save=.", NULL));

    g_autofree char *found = format_saved ("out");

    if (!g_str_equal (found, cases[i].expected))
      g_test_fail_printf ("%s gives %s, and not %s", cases[i].nodes, found, cases[i].expected);
  }
}

/* The graph has no `output` node, and its result must stay one. */
static void
test_option (Rig *rig)
{
  static const char *const expected[][2] = {
    { "layers", "8 16" },           { "grad.x", "8 8" },
    { "grad.layers.0.gain", "12" }, { "grad.layers.1.gain", "12" },
    { "grad.layers.2.gain", "12" },
  };
  g_autoptr (FbTestRun) run = run_with (rig, PASSES "]}", "--grad=layers", "--save=.");
  g_autoptr (FbTestRun) unknown = fb_test_cli ("plan", "g.json", "--grad=loss", NULL);

  g_assert_cmpuint (json_object_get_size (fb_json_get_object (run->report, "outputs")), ==, 5);
  for (gsize i = 0; i < G_N_ELEMENTS (expected); i++) {
    g_autofree char *found = format_saved (expected[i][0]);

    g_assert_cmpstr (found, ==, expected[i][1]);
  }
  g_assert_cmpint (unknown->status, ==, 2);
  fb_assert_contains (unknown->err, "no output \"loss\". Name layers.");
}

/* The backward pass reads h, of 64 · 32 cells, and inputs, which are there anyway. */
#define TWO_PRODUCTS                                                                               \
  INPUT ("x", "f32", "64,16")                                                                      \
  INPUT_WITH ("v", "f32", "16,32", "'weight':true")                                                \
  INPUT_WITH ("w", "f32", "32,8", "'weight':true")                                                 \
  INPUT ("dy", "f32", "64,8")                                                                      \
  BINARY ("h", "matmul", "x", "v")                                                                 \
  BINARY ("y", "matmul", "h", "w")                                                                 \
  GRAD_WITH ("by_v", "y", "v", "dy")                                                               \
  GRAD_WITH ("by_w", "y", "w", "dy")                                                               \
  GRAD_WITH ("by_x", "y", "x", "dy")                                                               \
  OUTPUT ("dv", "by_v") OUTPUT ("dw", "by_w") OUTPUT ("dx", "by_x") RESULT ("y")

static void
test_passes (Rig *rig)
{
  g_autoptr (FbTestRun) run = run_with (rig, TWO_PRODUCTS, NULL, NULL);
  g_autoptr (FbTestRun) plain = run_with (rig, X ("[1]") RESULT ("x"), NULL, NULL);
  JsonObject *passes = fb_json_get_object (run->report, "passes");
  double flops[2] = { 0 }, forward = 2 * 64 * 32 * (16 + 8);

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (run->report, "groups"))
    flops[g_str_equal (fb_json_get_string (group, "pass", ""), "backward")] +=
      fb_json_get_real (group, "flops", 0);
  /* Three grad nodes share one pass, which has two products for each of the forward's. */
  g_assert_cmpfloat (flops[0], ==, forward);
  g_assert_cmpfloat (flops[1], ==, 2 * forward);
  g_assert_cmpint (fb_json_get_int (passes, "saved_bytes", 0), ==, 64 * 32 * 4);
  g_assert_cmpfloat (fb_json_get_real (passes, "backward_us", 0), >, 0);
  g_assert_null (fb_json_get (plain->report, "passes"));
}

static void
test_health (Rig *rig)
{
  g_autoptr (FbTestRun) run =
    run_with (rig,
              X ("[0,4]") BINARY ("square", "mul", "x", "x") UNARY ("root", "sqrt", "square")
                UNARY ("y", "neg", "root") RESULT ("y"),
              "--grad=out", "--health");
  JsonObject *health = fb_json_get_object (run->report, "health");

  g_assert_cmpstr (fb_json_get_string (health, "first_bad", NULL), ==, "root");
  g_assert_cmpfloat (fb_json_get_real (fb_json_get_object (health, "root:y@y"), "max", 0), ==, -1);
  g_assert_cmpint (fb_json_get_int (fb_json_get_object (health, "square:y@y"), "inf", 0), ==, 1);
  fb_assert_contains (run->out, "begins in the backward pass of root: 1 cell of the gradient by "
                                "square is infinite.");
}

static void
test_no_gradient (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard':1,'blocks':{'bits':{'nodes':[{'id':'x','op':'argument'}," ON (
      "cast", "bitcast", "x",
      "'dtype':'f16'") "{'id':'y','op':'output','inputs':{'x':'cast'}}]}},'nodes':[" INPUT ("x",
                                                                                            "bf16",
                                                                                            "4")
      ON ("b", "block", "x", "'block':'bits'") UNARY ("y", "exp", "b") BY_X ("y") "]}");
  FbNode *inner = fb_graph_find_path (graph, "b/cast"), *grad = fb_graph_find (graph, "g");
  g_autoptr (GError) error = NULL;

  g_assert_false (fb_graph_check (graph, &error));
  fb_assert_contains (error->message, "b/cast: Its bitcast has no gradient, which g needs.");
  g_assert_cmpint (inner->state, ==, FB_NODE_ERROR);

  g_assert_true (fb_graph_connect_source (graph, "b", grad, "x", NULL));
  g_assert_false (fb_graph_has_errors (graph));
  g_assert_cmpuint (inner->diagnostics->len, ==, 0);
  fb_graph_undo (graph);
  g_assert_true (fb_graph_has_errors (graph));
}

/* Without a GPU, on the profile of one. */
static void
test_plan (void)
{
  g_autofree char *path = fb_test_graph_file (
    "g.json", INPUT_WITH ("table", "f32", "64,32", "'weight':true") INPUT ("ids", "i32", "40")
                UNARY ("scaled", "exp", "table")
                  NODE ("y", "gather", "'x':'scaled','indices':'ids'", "") RESULT ("y"));
  g_autoptr (FbTestRun) forward = NULL;
  g_autoptr (FbTestRun) both = NULL;

  use_real_worker ();
  forward = fb_test_cli ("plan", path, "--target=h200", "--json", NULL);
  if (forward->status == 3) {
    fb_test_skip_without_gpu ("NVIDIA's libraries are not installed");
    return;
  }
  both = fb_test_cli ("plan", path, "--target=h200", "--json", "--grad=out", NULL);
  fb_assert_contains (forward->out, "\"prepared\": true");
  g_assert_null (fb_json_get (forward->report, "nondeterministic"));
  g_assert_null (strstr (both->out, "\"prepared\": true"));
  fb_assert_contains (both->out, "\"nondeterministic\": [\"grad.table\"]");
}

void
add_gradient_tests (const char *device)
{
  add_device_test ("/gradients/contract", device, test_contract);
  add_device_test ("/gradients/option", device, test_option);
  add_device_test ("/gradients/passes", device, test_passes);
  add_device_test ("/gradients/health", device, test_health);
  g_test_add_func ("/gradients/no-gradient", test_no_gradient);
  g_test_add_func ("/gradients/plan", test_plan);
}
