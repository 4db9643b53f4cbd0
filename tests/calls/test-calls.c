/* Calls from another program, through the GPU's runner, on a GPU that is the host. */
#include "base/error.h"
#include "gpu/call/saved-plan.h"
#include "gpu/run/runner.h"
#include "host-gpu.h"
#include "nodes.h"
#include "property.h"
#include "support.h"

#define CALLERS_CONTEXT ((CUcontext)&fb_host_gpu.context)

/* A program that is loaded, and the caller's side of its calls. */
typedef struct {
  FbRunner *runner;
  FbSignature *signature;
  FbCallable *callable;
  GPtrArray *arguments, *results; /* of FbTensor */
  FbTensor *scratch;
  CUstream stream;
  gboolean passes_weights;
} Caller;

static void
caller_clear (Caller *c)
{
  if (c->callable)
    c->runner->unload (c->callable);
  c->runner->free (c->runner);
  g_assert_true (fb_host_gpu.context == CALLERS_CONTEXT);
  g_assert_cmpint (fb_host_gpu.objects, ==, 0);
  fb_signature_free (c->signature);
  g_ptr_array_unref (c->arguments);
  g_ptr_array_unref (c->results);
  g_clear_pointer (&c->scratch, fb_tensor_free);
  cuStreamDestroy (c->stream);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Caller, caller_clear)

/* As the worker does at the end of a run. */
static void
tune (const FbProgram *program, FbGrouping grouping, const char *id)
{
  FbGpu *gpu = fb_gpu_open (0, NULL);
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, grouping, NULL, NULL);
  g_autofree const char **chosen = g_new0 (const char *, plan->groups->len + 1);

  for (guint i = 0; i < plan->groups->len; i++)
    chosen[i] = id;
  fb_plan_save (gpu, &(FbRequest){ program }, plan, chosen);
  fb_gpu_free (gpu);
  fb_host_gpu.context = CALLERS_CONTEXT;
}

static FbTensor *
allocate (const FbType *type)
{
  FbType bytes = FB_TYPE (FB_U8, fb_type_span (type) + FB_RESULT_ALIGNMENT);
  g_autoptr (FbTensor) memory = fb_tensor_new (&bytes, NULL);

  return fb_tensor_wrap (type, memory->data + -(gsize)memory->data % FB_RESULT_ALIGNMENT,
                         memory->owner);
}

/* The inputs whose bit is set in @given are arguments, and so is each that is updated. */
static Caller
caller_new (const FbProgram *program, guint given)
{
  Caller c = { .signature = fb_signature_new (program),
               .arguments = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free),
               .results = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free),
               .passes_weights = TRUE };

  fb_host_gpu.context = CALLERS_CONTEXT;
  c.runner = fb_gpu_runner_new (0, NULL);
  cuStreamCreate (&c.stream, 0);
  for (guint i = 0; i < program->inputs->len; i++) {
    FbValue *input = program->inputs->pdata[i];

    if (input->port && (given >> i % 32 & 1 || input->prim->params.is_updated)) {
      g_ptr_array_add (c.signature->arguments, input);
      g_ptr_array_add (c.arguments, allocate (&input->type));
    }
  }
  for (FB_IN (FbCallResult, result, c.signature->results))
    g_ptr_array_add (c.results, allocate (&result->type));
  return c;
}

static void
fill_arguments (Caller *c)
{
  for (guint i = 0; i < c->arguments->len; i++) {
    const FbValue *input = c->signature->arguments->pdata[i];
    g_autoptr (FbTensor) values = fb_fill_make (&input->prim->fill, &input->type, NULL);

    fb_tensor_assign (c->arguments->pdata[i], values);
  }
}

static gboolean
load (Caller *c, GError **error)
{
  c->callable = c->runner->load (c->runner, c->signature, &(FbRequest){ 0 }, error);
  if (c->callable)
    c->scratch = allocate ((FbType[]){ FB_TYPE (FB_U8, c->callable->scratch + 1) });
  fill_arguments (c);
  return c->callable != NULL;
}

static void
spoil (Caller *c)
{
  memset (c->scratch->data, 0x7b, fb_type_span (&c->scratch->type));
  FB_EACH (FbTensor, result, c->results)
    memset (result->data, 0x7b, fb_type_span (&result->type));
}

static gboolean
call (Caller *c, GError **error)
{
  g_autoptr (GPtrArray) arguments = g_ptr_array_new (), results = g_ptr_array_new ();
  FbHostGpu before = fb_host_gpu;
  gboolean ok;

  FB_EACH (FbTensor, argument, c->arguments) {
    const FbValue *input = c->signature->arguments->pdata[arguments->len];

    g_ptr_array_add (arguments,
                     c->passes_weights || !input->prim->is_weight ? argument->data : NULL);
  }
  FB_EACH (FbTensor, result, c->results)
    g_ptr_array_add (results, result->data);
  spoil (c);
  ok = c->runner->call (
    c->callable, &(FbCallTensors){ arguments->pdata, results->pdata, c->scratch->data, c->stream },
    error);
  g_assert_cmpint (fb_host_gpu.waits, ==, before.waits);
  g_assert_cmpint (fb_host_gpu.allocations, ==, before.allocations);
  g_assert_true (fb_host_gpu.context == CALLERS_CONTEXT);
  g_assert_true (fb_host_gpu.launches == before.launches || fb_host_gpu.last_stream == c->stream);
  return ok;
}

/* As the caller would. @replays is how often the graph is then launched. */
static void
capture_call (Caller *c, int replays)
{
  int launches = fb_host_gpu.launches;
  CUgraphExec executable;
  CUgraph graph;

  cuStreamBeginCapture (c->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  g_assert_true (call (c, NULL));
  cuStreamEndCapture (c->stream, &graph);
  g_assert_cmpint (fb_host_gpu.launches, ==, launches);
  cuGraphInstantiateWithFlags (&executable, graph, 0);
  while (replays-- > 0)
    cuGraphLaunch (executable, c->stream);
  cuGraphExecDestroy (executable);
  cuGraphDestroy (graph);
}

/* Kernel by kernel, then as a CUDA graph of its own twice, and last in the caller's. */
static char *
holds_when_called (const FbOracle *oracle, gpointer data)
{
  guint choice = g_random_int ();
  g_auto (Caller) c = caller_new (oracle->program, choice);
  g_autoptr (GError) error = NULL;
  char *fault = NULL;

  tune (oracle->program, choice % 3, FB_HOST_CANDIDATE);
  if (!load (&c, &error))
    return g_strdup (error->message);
  for (int round = 0; round < 4 && !fault; round++) {
    int launches = fb_host_gpu.launches;

    if (round == 3)
      capture_call (&c, 1);
    else if (!call (&c, &error))
      return g_strdup (error->message);
    if (round > 0)
      g_assert_cmpint (fb_host_gpu.launches, ==, launches + 1);
    fault = fb_oracle_judge (oracle, c.results);
    c.passes_weights = FALSE;
    fill_arguments (&c);
  }
  return fault || c.runner->check (c.callable, &error) ? fault : g_strdup (error->message);
}

static void
test_random (void)
{
  g_random_set_seed (1);
  fb_for_all_graphs (200, holds_when_called, NULL, NULL);
}

static Caller
start (const char *nodes)
{
  g_autoptr (FbProgram) program = fb_test_program (nodes);

  tune (program, FB_GROUPING_WIDEST, FB_HOST_CANDIDATE);
  return caller_new (program, G_MAXUINT);
}

static FbTensor *
argument (const Caller *c, const char *id)
{
  for (guint i = 0; i < c->arguments->len; i++)
    if (g_str_equal (((FbValue *)c->signature->arguments->pdata[i])->prim->node, id))
      return c->arguments->pdata[i];
  g_assert_not_reached ();
}

static int
count_groups (Caller *c)
{
  int before = fb_host_gpu.groups;

  g_assert_true (call (c, NULL));
  return fb_host_gpu.groups - before;
}

#define VALUES(id, dtype, shape, values)                                                           \
  INPUT_WITH (id, dtype, shape, "'fill':{'kind':'values','values':" values "}")
#define SCALED                                                                                     \
  VALUES ("x", "f32", "2", "[3,3]")                                                                \
  INPUT_WITH ("w", "f32", "2", "'weight':true,'fill':{'kind':'constant','value':4}")               \
  UNARY ("root", "sqrt", "w") BINARY ("y", "mul", "x", "root")

static void
test_weights (void)
{
  g_auto (Caller) c = start (SCALED);
  int event_waits = fb_host_gpu.event_waits;
  CUstream first = c.stream;

  g_assert_true (load (&c, NULL));
  g_assert_cmpint (count_groups (&c), ==, 2);
  c.passes_weights = FALSE;
  g_assert_cmpint (count_groups (&c), ==, 1);
  g_assert_cmpfloat (fb_tensor_get (c.results->pdata[0], 0), ==, 6);

  /* A capture prepares nothing until it is launched, and may never be. */
  fb_tensor_set (argument (&c, "w"), 0, 25);
  c.passes_weights = TRUE;
  capture_call (&c, 0);
  c.passes_weights = FALSE;
  g_assert_cmpint (count_groups (&c), ==, 2);
  g_assert_cmpfloat (fb_tensor_get (c.results->pdata[0], 0), ==, 15);

  g_assert_cmpint (fb_host_gpu.event_waits, ==, event_waits);
  c.stream = NULL;
  g_assert_cmpint (count_groups (&c), ==, 1);
  g_assert_cmpint (fb_host_gpu.event_waits, ==, event_waits + 1);
  c.stream = first;
}

/* More sets of addresses than it keeps graphs for. */
static void
test_addresses (void)
{
  g_auto (Caller) c = start (SCALED);
  g_autoptr (GPtrArray) former = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  g_assert_true (load (&c, NULL));
  for (int i = 0; i < 120; i++) {
    if (i % 3 == 0) {
      g_ptr_array_add (former, c.results->pdata[0]);
      c.results->pdata[0] = allocate (&((FbTensor *)former->pdata[0])->type);
    }
    fb_tensor_set (argument (&c, "x"), 0, i);
    g_assert_true (call (&c, NULL));
    g_assert_cmpfloat (fb_tensor_get (c.results->pdata[0], 0), ==, 2 * i);
  }
  g_assert_cmpint (fb_host_gpu.objects, <, 20);
}

static void
test_shared_fills (void)
{
  g_autoptr (FbProgram) program = fb_test_program (SCALED);
  g_auto (Caller) c = caller_new (program, 0);
  int objects;

  tune (program, FB_GROUPING_WIDEST, FB_HOST_CANDIDATE);

  FbCallable *first = c.runner->load (c.runner, c.signature, &(FbRequest){ 0 }, NULL);
  objects = fb_host_gpu.objects;
  g_assert_true (load (&c, NULL));
  g_assert_cmpint (fb_host_gpu.objects, ==, 2 * objects - 2);
  c.runner->unload (first);
  g_assert_true (call (&c, NULL));
  g_assert_cmpfloat (fb_tensor_get (c.results->pdata[0], 0), ==, 6);
}

static void
test_untuned (void)
{
  g_autoptr (FbProgram) program = fb_test_program (SCALED);
  g_auto (Caller) c = caller_new (program, 0);
  g_autoptr (GError) missing = NULL, gone = NULL;

  g_assert_false (load (&c, &missing));
  g_assert_error (missing, FB_ERROR, FB_ERROR_REFUSED);
  tune (program, FB_GROUPING_WIDEST, "eng7");
  g_assert_false (load (&c, &gone));
  g_assert_error (gone, FB_ERROR, FB_ERROR_REFUSED);
  fb_assert_contains (gone->message, "eng7");
}

#define UPDATES                                                                                    \
  VALUES ("cache", "f32", "3", "[0,1,2]")                                                          \
  VALUES ("square", "f32", "2,2", "[[0,1],[2,3]]")                                                 \
  VALUES ("at", "i32", "1", "[1]")                                                                 \
  VALUES ("row", "f32", "1", "[9]")                                                                \
  NODE ("put", "scatter", "'x':'cache','indices':'at','updates':'row'", "'axis':0")                \
  UNARY ("turn", "transpose", "square")                                                            \
  NODE ("a", "output", "'x':'put'", "'updates':'cache'")                                           \
  NODE ("b", "output", "'x':'turn'", "'updates':'square'")

static void
test_updates (void)
{
  g_auto (Caller) c = start (UPDATES);
  FbTensor *updated[] = { argument (&c, "cache"), argument (&c, "square") };
  int launches = fb_host_gpu.launches;

  for (guint i = 0, place; i < 2 && g_ptr_array_find (c.arguments, updated[i], &place); i++)
    g_array_index (c.signature->results, FbCallResult, i) =
      (FbCallResult){ updated[i]->type, (int)place };
  g_assert_true (load (&c, NULL) && call (&c, NULL));
  g_assert_cmpmem (updated[0]->data, 12, ((float[]){ 0, 9, 2 }), 12);
  g_assert_cmpmem (updated[1]->data, 16, ((float[]){ 0, 2, 1, 3 }), 16);
  /* The guard, the scatter in place, and the square's way through the scratch memory. */
  g_assert_cmpint (fb_host_gpu.launches, ==, launches + 4);
}

#define TABLE INPUT ("x", "f32", "5,4") VALUES ("i", "i32", "2", "[4,0]")
#define LOOK_UP TABLE NODE ("y", "gather", "'x':'x','indices':'i'", "'axis':0")
#define SCATTER                                                                                    \
  TABLE INPUT ("u", "f32", "2,4")                                                                  \
    NODE ("y", "scatter", "'x':'x','indices':'i','updates':'u'", "'axis':0")
#define LOSS                                                                                       \
  INPUT ("x", "f32", "2,5")                                                                        \
  VALUES ("i", "i64", "2", "[4,0]") NODE ("y", "cross_entropy", "'logits':'x','targets':'i'", "")
#define EXPERTS                                                                                    \
  INPUT ("x", "f32", "4,8")                                                                        \
  INPUT ("w", "f32", "3,8,8")                                                                      \
  VALUES ("o", "i32", "3", "[0,2,5]")                                                              \
  VALUES ("i", "i32", "6", "[0,1,2,3,0,1]")                                                        \
  NODE ("y", "moe_grouped_matmul",                                                                 \
        "'token':'x','weight':'w','first_token_offset':'o','token_index':'i'", "'mode':'gather'")
#define PAGES                                                                                      \
  INPUT ("q", "f32", "2,1,1,8")                                                                    \
  INPUT ("k", "f32", "3,1,4,8")                                                                    \
  VALUES ("t", "i32", "2,2", "[[0,1],[2,0]]")                                                      \
  VALUES ("n", "i32", "2", "[7,4]")                                                                \
  NODE ("y", "sdpa", "'q':'q','k':'k','v':'k','page_table':'t','seq_len_kv':'n'", "")
#define RAGGED                                                                                     \
  INPUT ("q", "f32", "1,1,6,8")                                                                    \
  VALUES ("o", "i32", "3", "[0,2,6]")                                                              \
  VALUES ("p", "i32", "3", "[0,3,6]")                                                              \
  NODE ("y", "sdpa", "'q':'q','k':'q','v':'q','offsets_q':'o','offsets_kv':'p'", "")

typedef struct {
  const char *nodes, *input;
  int position, value;
  const char *fault; /* NULL if that value is allowed */
} Fault;

static const Fault faults[] = {
  { LOOK_UP, "i", 1, 5, "y: in an earlier call, indices held 5, but must be from -5 to 4." },
  { LOOK_UP, "i", 0, -6, "indices held -6" },
  { LOOK_UP, "i", 0, -5 },
  { SCATTER, "i", 1, 1 << 30, "indices held 1073741824" },
  { LOSS, "i", 1, -1, "targets held -1, but must be from 0 to 4" },
  { LOSS, "i", 1, -100 },
  { EXPERTS, "i", 5, 4, "token_index held 4, but must be from 0 to 3" },
  { EXPERTS, "o", 2, 1, "first_token_offset held 1, but must rise from 0 to 6" },
  { EXPERTS, "o", 0, 1, "first_token_offset held 1" },
  { EXPERTS, "o", 2, 7, "first_token_offset held 7" },
  { EXPERTS, "o", 2, 6 },
  { PAGES, "t", 1, 3, "held 3, but must be from 0 to 2" },
  { PAGES, "t", 3, -1 },
  { PAGES, "n", 0, 9, "seq_len_kv held 9, but must be from 0 to 8" },
  { RAGGED, "o", 2, 7, "offsets_q held 7" },
  { RAGGED, "p", 1, -2, "offsets_kv held -2" },
};

static void
test_fault (gconstpointer data)
{
  const Fault *f = data;
  g_auto (Caller) c = start (f->nodes);

  g_assert_true (load (&c, NULL));
  for (int by_call = 0; by_call < 2; by_call++) {
    g_autoptr (GError) error = NULL;

    fb_tensor_set (argument (&c, f->input), f->position, f->value);
    g_assert_true (call (&c, NULL));
    g_assert_cmpint (fb_tensor_get_int (argument (&c, f->input), f->position), ==, f->value);
    fill_arguments (&c);
    g_assert_cmpint (by_call ? call (&c, &error) : c.runner->check (c.callable, &error), ==,
                     !f->fault);
    if (f->fault) {
      g_assert_error (error, FB_ERROR, FB_ERROR_INVALID);
      fb_assert_contains (error->message, f->fault);
    }
    g_assert_true (call (&c, NULL) && c.runner->check (c.callable, NULL));
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_unsetenv ("FUSEBOARD_CACHE");
  g_test_add_func ("/calls/random", test_random);
  g_test_add_func ("/calls/weights", test_weights);
  g_test_add_func ("/calls/addresses", test_addresses);
  g_test_add_func ("/calls/shared-fills", test_shared_fills);
  g_test_add_func ("/calls/untuned", test_untuned);
  g_test_add_func ("/calls/updates", test_updates);
  for (guint i = 0; i < G_N_ELEMENTS (faults); i++) {
    g_autofree char *path = g_strdup_printf ("/calls/faults/%u", i);

    g_test_add_data_func (path, &faults[i], test_fault);
  }
  return g_test_run ();
}
