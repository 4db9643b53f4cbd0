/* Every attention kernel of ours: it compiles, it passes the trial, and on the graph's own data,
 * with NaN in all keys and values that lie past a sequence's end, it agrees with the CPU. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "gpu/attention/attention.h"
#include "gpu/runtime/compiler.h"
#include "gpu/tune/trial.h"
#include "graphs.h"
#include "ir/attention.h"
#include "plan/attention.h"
#include "plan/group.h"
#include "plan/plan.h"

#define SHAPED(dtype, q, k, v) INPUT ("q", dtype, q) INPUT ("k", dtype, k) INPUT ("v", dtype, v)
#define QKV(dtype, q, kv) SHAPED (dtype, q, kv, kv)
#define SDPA(inputs, attrs) NODE ("y", "sdpa", "'q':'q','k':'k','v':'v'" inputs, attrs)
#define STATS OUTPUT ("o", "y") OUTPUT ("lse", "y:stats")
#define LIST(id, shape, values)                                                                    \
  INPUT_WITH (id, "i32", shape, "'fill':{'kind':'values','values':[" values "]}")
#define PAGES(shape, count)                                                                        \
  INPUT_WITH ("t", "i32", shape, "'fill':{'kind':'uniform','low':0,'high':" count "}")
#define CAUSAL "'causal':true"
#define FROM_END CAUSAL ",'align':'bottom_right'"

typedef struct {
  const char *name, *nodes;
  const char *offered; /* part of the id of a candidate on Hopper */
  gboolean is_exact;   /* without TF32 */
} Case;

/* clang-format off */
static const Case cases[] = {
  { "causal", QKV ("bf16", "2,8,300,128", "2,2,300,128") SDPA ("", CAUSAL) STATS, "wgmma" },
  { "many-pieces", QKV ("f16", "9,6,333,64", "9,6,200,64") SDPA ("", ""), "wgmma" },
  { "window-and-sink", QKV ("bf16", "1,14,500,64", "1,2,500,64") INPUT ("s", "f32", "1,14,1,1")
    SDPA (",'sink':'s'", CAUSAL ",'window':100") STATS, "wgmma" },
  { "band-of-96", QKV ("f16", "1,3,400,96", "1,3,400,96") SDPA ("", "'window':70,'window_right':33"), "wgmma" },
  { "cap-of-256", QKV ("bf16", "1,4,200,256", "1,2,200,256") SDPA ("", CAUSAL ",'softcap':2"), "wgmma" },
  { "rows-without-keys", SHAPED ("bf16", "1,2,300,192", "1,1,90,192", "1,2,90,128") SDPA ("", FROM_END) STATS, "wgmma" },
  { "bias", QKV ("bf16", "2,4,150,64", "2,2,264,64") INPUT ("b", "bf16", "4,150,264") SDPA (",'bias':'b'", "'window':99"), "wgmma" },
  { "odd-bias-and-mask", QKV ("f16", "3,2,49,32", "3,2,49,32") INPUT ("b", "f32", "2,49,49") INPUT ("m", "bool", "3,1,1,49")
    SDPA (",'bias':'b','mask':'m'", ""), "mma" },
  { "lengths", QKV ("bf16", "3,4,130,80", "3,4,290,80") LIST ("m", "3", "130,7,999") LIST ("n", "3", "201,0,290")
    SDPA (",'seq_len_q':'m','seq_len_kv':'n'", FROM_END), "wgmma" },
  { "chunk-of-a-long-text", QKV ("bf16", "1,4,20,64", "1,1,3000,64") SDPA ("", FROM_END) STATS, "split" },
  { "depth-36", QKV ("bf16", "1,2,100,36", "1,2,100,36") SDPA ("", CAUSAL), "mma" },
  { "depth-7", SHAPED ("f16", "2,2,70,7", "1,2,33,7", "1,2,33,5") SDPA ("", "'scale':-0.3,'dtype':'f32'"), "mma" },
  { "tf32", QKV ("f32", "12,12,197,80", "12,12,197,80") SDPA ("", CAUSAL), "mma-128" },
  { "f32", QKV ("f32", "1,4,130,64", "1,2,500,64") SDPA ("", "'softcap':3"), "mma", TRUE },
  { "decode", QKV ("bf16", "3,14,1,64", "3,2,5000,64") LIST ("n", "3", "4999,1,2500") INPUT ("s", "f32", "1,14,1,1")
    SDPA (",'seq_len_kv':'n','sink':'s'", "") STATS, "split" },
  { "decode-four", QKV ("f16", "2,16,4,128", "2,2,300,128") INPUT ("b", "f16", "2,1,1,300") SDPA (",'bias':'b'", FROM_END), "mma-32" },
  { "decode-f32", QKV ("f32", "1,2,1,20", "1,2,900,20") SDPA ("", ""), "mma-16" },
  { "paged", QKV ("bf16", "2,8,1,128", "50,2,16,128") PAGES ("2,40", "50") LIST ("n", "2", "640,333")
    SDPA (",'page_table':'t','seq_len_kv':'n'", ""), "split" },
  { "ragged", QKV ("bf16", "1,4,700,128", "1,2,700,128") LIST ("at", "6", "0,301,301,302,555,690")
    SDPA (",'offsets_q':'at','offsets_kv':'at'", CAUSAL) STATS, "wgmma" },
  { "ragged-and-paged", QKV ("f16", "1,4,200,64", "30,2,12,64") PAGES ("40,9", "30")
    INPUT_WITH ("n", "i32", "40", "'fill':{'kind':'range','start':20,'step':2}") INPUT_WITH ("at", "i32", "41", "'fill':{'kind':'range','step':5}")
    SDPA (",'offsets_q':'at','page_table':'t','seq_len_kv':'n'", FROM_END), "mma" },
  { "by-hand", QKV ("bf16", "2,2,100,64", "2,2,120,64") INPUT ("f", "f32", "2,1,1") INPUT ("m", "bool", "100,120") INPUT ("w", "bf16", "100,120")
    UNARY ("kt", "transpose", "k") BINARY ("s", "matmul", "q", "kt") BINARY ("z", "mul", "s", "f") SCALAR ("low", "-5.0")
    NODE ("c", "select", "'cond':'m','a':'z','b':'low'", "") UNARY ("p", "softmax", "c") BINARY ("d", "mul", "p", "w")
    BINARY ("y", "matmul", "d", "v") OUTPUT ("o", "y") OUTPUT ("top", "p:max") OUTPUT ("sum", "p:sum_exp"), "mma" },
};
/* clang-format on */

static FbProgram *
program_of (const Case *c)
{
  g_autoptr (FbProgram) drawn = fb_test_program (c->nodes);

  drawn->tf32 = !c->is_exact;
  return fb_program_result (drawn, 0)->prim->kind == FB_PRIM_ATTENTION
           ? g_steal_pointer (&drawn)
           : fb_recognise_attention (drawn);
}

/* With the operands as they lie in the graph. */
static FbGroup *
group_of (const FbProgram *program)
{
  GPtrArray *prims = g_ptr_array_new (), *outputs = g_ptr_array_new ();

  g_ptr_array_add (prims, fb_program_result (program, 0)->prim);
  FB_EACH (FbResult, result, program->results)
    g_ptr_array_add (outputs, result->value);
  return fb_group_new (program, prims, outputs);
}

static GPtrArray *
propose (FbGpu *gpu, const FbGroup *group)
{
  GPtrArray *candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);

  fb_propose_attention (gpu, group->program, candidates);
  return candidates;
}

/* One candidate of each case is compiled, for the architectures in turn. */
static void
test_compiles (gconstpointer data)
{
  static const struct {
    int arch, shared_kib;
  } others[] = { { 80, 163 }, { 86, 99 }, { 100, 227 }, { 120, 99 } };
  const Case *c = data;
  gsize turn = (c - cases) / 2 % G_N_ELEMENTS (others);
  FbGpu hopper = { .arch = 90, .multiprocessors = 132, .shared_bytes = 227 << 10 };
  FbGpu other = { .arch = others[turn].arch,
                  .multiprocessors = 100,
                  .shared_bytes = others[turn].shared_kib << 10 };
  g_autoptr (FbProgram) program = program_of (c);
  g_autoptr (FbGroup) group = group_of (program);
  g_autoptr (GPtrArray) on_hopper = propose (&hopper, group), elsewhere = propose (&other, group);
  g_autoptr (GError) error = NULL;
  g_autofree char *source = NULL;
  FbCandidate *chosen = NULL;

  FB_EACH (FbCandidate, candidate, on_hopper)
    chosen = !chosen && strstr (candidate->id, c->offered) ? candidate : chosen;
  g_assert_nonnull (chosen);
  g_assert_cmpuint (elsewhere->len, >, 0);
  if (!fb_test_gpu (FALSE))
    return;
  chosen = (c - cases) % 2 ? elsewhere->pdata[0] : chosen;
  source = chosen->klass->source (chosen);
  g_bytes_unref (fb_compile (source, chosen->gpu->arch, &error));
  g_assert_no_error (error);
}

static FbTensor *
make_input (const FbValue *value, const FbPrim *prim)
{
  FbTensor *tensor = fb_fill_make (&value->base->prim->fill, &value->base->type, NULL);
  const FbValue *lengths = prim->operands[FB_ATTENTION_LEN_KV];
  const gint64 *shape = tensor->type.shape;

  if (lengths && !prim->operands[FB_ATTENTION_PAGES_K]
      && (value == prim->operands[FB_ATTENTION_KT] || value == prim->operands[FB_ATTENTION_V])) {
    g_autoptr (FbTensor) keys = make_input (lengths, prim);

    for (gint64 i = 0; i < fb_type_count (&tensor->type); i++)
      if (i / shape[3] % shape[2] >= fb_tensor_get_int (keys, i / shape[3] / shape[2] / shape[1]))
        fb_tensor_set (tensor, i, NAN);
  }
  return tensor;
}

static CUdeviceptr
allocate (FbGpu *gpu, GPtrArray *held, gint64 size)
{
  g_ptr_array_add (held, fb_gpu_alloc (gpu, size, NULL));
  return fb_address (held->pdata[held->len - 1]);
}

static void
compare_with_cpu (FbCandidate *candidate, const FbGroup *group, const FbProgram *program,
                  GPtrArray *expected)
{
  FbGpu *gpu = candidate->gpu;
  FB_GPU_LOCK (gpu);
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref);
  g_autoptr (GError) error = NULL;
  CUdeviceptr inputs[FB_ATTENTION_N_OPERANDS], results[4];

  for (guint i = 0; i < group->inputs->len; i++) {
    g_autoptr (FbTensor) tensor = make_input (group->inputs->pdata[i], group->prims->pdata[0]);

    inputs[i] = allocate (gpu, held, fb_type_span (&tensor->type));
    g_assert_true (fb_gpu_write (gpu, inputs[i], tensor->data, fb_type_span (&tensor->type), NULL));
  }
  for (guint i = 0; i < expected->len; i++)
    results[i] = allocate (gpu, held, fb_type_span (&fb_program_result (program, i)->type));
  candidate->klass->launch (
    candidate,
    &(FbLaunch){ inputs, results, allocate (gpu, held, candidate->workspace), gpu->stream },
    &error);

  for (guint i = 0; !error && i < expected->len; i++) {
    const FbValue *result = fb_program_result (program, i);
    g_autoptr (FbTensor) found = fb_tensor_new (&result->type, NULL);
    g_autofree char *miss = NULL;

    if (fb_gpu_read (gpu, found->data, results[i], fb_type_span (&result->type), &error))
      miss = fb_test_disagreement (found, expected->pdata[i],
                                   2 * fb_tolerance (program, result, program->tf32));
    g_assert_cmpstr (miss, ==, NULL);
  }
  g_assert_no_error (error);
}

static void
test_runs (gconstpointer data)
{
  FbGpu *gpu = fb_test_gpu (TRUE);

  if (!gpu)
    return;

  g_autoptr (GError) error = NULL;
  g_autoptr (FbProgram) program = program_of (data);
  g_autoptr (FbGroup) group = group_of (program);
  g_autoptr (GPtrArray) candidates = propose (gpu, group);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (FbTrial) trial = fb_trial_new (gpu, group->program, &error);

  g_assert_no_error (error);
  fb_propose_reference (gpu, group->program, candidates);
  for (guint i = candidates->len; trial && !error && i-- > 0;) {
    FbCandidate *candidate = candidates->pdata[i];
    g_auto (FbVerdict) verdict = { 0 };

    if (candidate->klass->build (candidate, &error)
        && fb_trial_verify (trial, candidate, &verdict, &error))
      compare_with_cpu (candidate, group, program, expected);
    g_test_message ("%s: %.2f of the bound", candidate->id, verdict.error);
    g_assert_no_error (error);
    g_assert_cmpstr (verdict.fault, ==, NULL);
  }
}

#define GRAD(x) NODE ("d" x, "grad", "'y':'y','x':'" x "'", "") OUTPUT ("out_d" x, "d" x)

/* The backward pass of @c by q, k, v and any bias, as a group with the planner's layouts. */
static FbProgram *
backward_of (const Case *c)
{
  g_autofree char *nodes = g_strconcat (c->nodes, GRAD ("q") GRAD ("k") GRAD ("v"),
                                        strstr (c->nodes, "'bias'") ? GRAD ("b") : "", NULL);
  g_autoptr (FbProgram) program = fb_test_program (nodes);
  g_autoptr (FbPlan) plan = NULL;

  program->tf32 = !c->is_exact;
  plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL);
  FB_EACH (FbGroup, group, plan->groups)
    if (group->program
        && fb_program_result (group->program, 0)->prim->kind == FB_PRIM_ATTENTION_BACKWARD)
      return fb_program_ref (group->program);
  g_assert_not_reached ();
}

static FbCandidate *
propose_backward (FbGpu *gpu, const FbProgram *program)
{
  g_autoptr (GPtrArray) candidates = g_ptr_array_new ();

  fb_propose_attention (gpu, program, candidates);
  g_assert_cmpuint (candidates->len, ==, 1);
  return candidates->pdata[0];
}

/* Also in the least shared memory that a card has. Every third case is compiled. */
static void
test_backward_compiles (gconstpointer data)
{
  const Case *c = data;
  FbGpu gpu = { .arch = (c - cases) % 2 ? 86 : 120, .shared_bytes = 99 << 10 };
  g_autoptr (FbProgram) program = backward_of (c);
  FbCandidate *candidate = propose_backward (&gpu, program);
  g_autofree char *source = candidate->klass->source (candidate);
  g_autoptr (GError) error = NULL;

  fb_candidate_free (candidate);
  if ((c - cases) % 3 == 0 && fb_test_gpu (FALSE))
    g_bytes_unref (fb_compile (source, gpu.arch, &error));
  g_assert_no_error (error);
}

/* Other tests hold the reference against the CPU. */
static void
test_backward_runs (gconstpointer data)
{
  FbGpu *gpu = fb_test_gpu (TRUE);

  if (!gpu)
    return;

  g_autoptr (GError) error = NULL;
  g_autoptr (FbProgram) program = backward_of (data);
  g_autoptr (FbTrial) trial = fb_trial_new (gpu, program, &error);
  FbCandidate *candidate = propose_backward (gpu, program);
  g_auto (FbVerdict) verdict = { 0 };

  if (trial && candidate->klass->build (candidate, &error))
    fb_trial_verify (trial, candidate, &verdict, &error);
  g_test_message ("%s: %.2f of the bound", candidate->id, verdict.error);
  g_assert_no_error (error);
  g_assert_cmpstr (verdict.fault, ==, NULL);
  fb_candidate_free (candidate);
}

static void
add_backward_tests (const Case *c)
{
  g_autofree char *compiles = g_strconcat ("/attention/compiles/backward-", c->name, NULL);
  g_autofree char *runs = g_strconcat ("/attention/runs/backward-", c->name, NULL);

  /* Pages are left to the reference, and attention by hand is differentiated as it is drawn. */
  if (strstr (c->nodes, "page_table") || !strstr (c->nodes, "sdpa"))
    return;
  g_test_add_data_func (compiles, c, test_backward_compiles);
  g_test_add_data_func (runs, c, test_backward_runs);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_set_nonfatal_assertions ();
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *compiles = g_strconcat ("/attention/compiles/", cases[i].name, NULL);
    g_autofree char *runs = g_strconcat ("/attention/runs/", cases[i].name, NULL);

    g_test_add_data_func (compiles, &cases[i], test_compiles);
    g_test_add_data_func (runs, &cases[i], test_runs);
    add_backward_tests (&cases[i]);
  }
  return g_test_run ();
}
