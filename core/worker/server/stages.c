#include "worker/server/stages.h"

#include "base/error.h"
#include "base/json.h"

/* A stage's tensors take up this share of a GPU. On the CPU stages cost nothing, and stay small. */
#define SHARE_OF_MEMORY 16
#define CPU_BUDGET ((gint64)64 << 20)
#define MOST_PRIMS 1000

typedef struct {
  const FbEvaluator *evaluator;
  const FbStagedRun *run;
  guint *last_readers; /* by a value's id: the last primitive that reads its memory */
  FbTensor **carried;  /* by a value's id: on the host */
  GArray *results;     /* their numbers, in the order of the primitives that make them */
  guint n_visited;
} Stages;

/* The program for the primitives from @first to before @end. */
typedef struct {
  guint first, end;
  FbBuilder *b;
  FbValue **copies;
  guint n_results;   /* its first results are the next of the whole program's */
  GPtrArray *handed; /* of FbValue: the results after those */
} Stage;

FbPrim *
fb_copy_prim (FbBuilder *b, const FbPrim *prim, FbValue **copies)
{
  g_autofree FbValue **operands = g_new0 (FbValue *, prim->n_operands + 1);

  for (int i = 0; i < prim->n_operands; i++)
    operands[i] = prim->operands[i] ? copies[prim->operands[i]->id] : NULL;

  FbPrim *copy = prim->kind == FB_PRIM_VIEW ? fb_builder_repeat_view (b, prim, operands[0])->prim
                                            : fb_builder_repeat (b, prim, operands);
  for (int slot = 0; slot < prim->n_outputs; slot++)
    if (prim->outputs[slot])
      copies[prim->outputs[slot]->id] = copy->outputs[slot];
  return copy;
}

void
fb_round_results (FbProgram *program)
{
  FB_EACH (FbResult, result, program->results)
    result->value->base->rounded |= !fb_prim_is_source (result->value->base->prim);
}

static const FbValue *
next_result (const Stages *self, guint ahead)
{
  guint at = self->n_visited + ahead;
  return at < self->results->len
           ? fb_program_result (self->run->program, g_array_index (self->results, guint, at))
           : NULL;
}

/* Gives the stage a value from before it. Sources and views are made again. */
static void
bring (const Stages *self, Stage *stage, const FbValue *value)
{
  g_autoptr (GPtrArray) views = g_ptr_array_new ();

  for (; !stage->copies[value->id] && value->base != value; value = value->prim->operands[0])
    g_ptr_array_add (views, value->prim);
  if (!stage->copies[value->id] && fb_prim_is_source (value->prim)) {
    fb_copy_prim (stage->b, value->prim, stage->copies);
  } else if (!stage->copies[value->id]) {
    FbFill fill = { FB_FILL_VALUES, .key = { g_random_int () | 1, g_random_int () },
                    .values = self->carried[value->id] };
    fb_builder_set_node (stage->b, value->prim->node);
    stage->copies[value->id] = fb_input (stage->b, &value->type, &fill);
  }
  for (guint i = views->len; i-- > 0;)
    fb_copy_prim (stage->b, views->pdata[i], stage->copies);
}

static void
add_result (const Stages *self, Stage *stage, const FbValue *value)
{
  g_autofree char *name = g_strdup_printf ("%u", value->id);

  bring (self, stage, value);
  fb_builder_add_result (stage->b, name, stage->copies[value->id]);
}

static FbProgram *
build (const Stages *self, Stage *stage)
{
  const FbProgram *program = self->run->program;

  for (guint i = stage->first; i < stage->end; i++) {
    const FbPrim *prim = program->prims->pdata[i];
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        bring (self, stage, prim->operands[slot]);
    fb_copy_prim (stage->b, prim, stage->copies);
    for (int slot = 0; !fb_prim_is_source (prim) && slot < prim->n_outputs; slot++)
      if (prim->outputs[slot] && self->last_readers[prim->outputs[slot]->id] >= stage->end)
        g_ptr_array_add (stage->handed, prim->outputs[slot]);
  }
  for (const FbValue *value;
       (value = next_result (self, stage->n_results)) && value->prim->id < stage->end;
       stage->n_results++)
    add_result (self, stage, value);
  FB_EACH (FbValue, value, stage->handed)
    add_result (self, stage, value);
  for (guint i = 0; self->run->keeps_inputs && i < program->inputs->len; i++)
    add_result (self, stage, program->inputs->pdata[i]);
  return fb_builder_finish (stage->b, program->tf32);
}

/* Leaves the stages as they were if the evaluation fails. */
static gboolean
run_stage (Stages *self, guint first, guint end, GError **error)
{
  const FbEvaluator *evaluator = self->evaluator;
  const FbProgram *whole = self->run->program;
  g_autoptr (FbBuilder) b = fb_builder_new ();
  g_autofree FbValue **copies = g_new0 (FbValue *, whole->values->len + 1);
  g_autoptr (GPtrArray) handed = g_ptr_array_new ();
  Stage stage = { first, end, b, copies, 0, handed };
  g_autoptr (FbProgram) program = build (self, &stage);
  g_autoptr (GPtrArray) tensors = program->results->len > 0
                                    ? evaluator->evaluate (program, evaluator->data, error)
                                    : g_ptr_array_new ();
  if (!tensors)
    return FALSE;

  for (guint i = 0; i < handed->len; i++) {
    FbTensor **kept = &self->carried[((FbValue *)handed->pdata[i])->id];
    g_clear_pointer (kept, fb_tensor_free);
    *kept =
      evaluator->backend->download (evaluator->backend, tensors->pdata[stage.n_results + i], error);
    if (!*kept)
      return FALSE;
  }
  for (guint i = 0; i < stage.n_results; i++, self->n_visited++)
    if (!self->run->visit (g_array_index (self->results, guint, self->n_visited), tensors->pdata[i],
                           self->run->data, error))
      return FALSE;
  for (guint id = 0; id < whole->values->len; id++)
    if (self->last_readers[id] < end)
      g_clear_pointer (&self->carried[id], fb_tensor_free);
  return TRUE;
}

/* A stage has one primitive at least. */
static guint
find_end (const FbProgram *program, guint first, gint64 budget)
{
  guint end = first;

  for (; end < MIN (program->prims->len, first + MOST_PRIMS); end++) {
    const FbPrim *prim = program->prims->pdata[end];
    for (int slot = 0; !fb_prim_is_source (prim) && slot < prim->n_outputs; slot++)
      if (prim->outputs[slot] && prim->kind != FB_PRIM_VIEW)
        budget -= fb_type_span (&prim->outputs[slot]->type);
    if (budget < 0 && end > first)
      break;
  }
  return end;
}

static gint64
choose_budget (FbBackend *backend)
{
  g_autoptr (JsonObject) device = backend->describe (backend);

  return g_str_equal (fb_json_get_string (device, "kind", ""), "cpu")
           ? CPU_BUDGET
           : fb_json_get_int (device, "memory", 0) / SHARE_OF_MEMORY;
}

static gboolean
run_all (Stages *self, GError **error)
{
  const FbEvaluator *evaluator = self->evaluator;
  const FbProgram *program = self->run->program;
  gint64 budget = choose_budget (evaluator->backend);

  for (guint first = 0; first < program->prims->len;) {
    guint end = find_end (program, first, budget), n_visited = self->n_visited;
    g_autoptr (GError) problem = NULL;

    if (self->run->counts_results)
      evaluator->progress (self->run->text, (int)n_visited, (int)self->results->len,
                           evaluator->data);
    else
      evaluator->progress (self->run->text, (int)first, (int)program->prims->len, evaluator->data);
    if (run_stage (self, first, end, &problem)) {
      first = end;
    } else if (g_error_matches (problem, FB_ERROR, FB_ERROR_NO_MEMORY) && end > first + 1
               && budget > 0 && n_visited == self->n_visited) {
      budget /= 4;
    } else {
      g_propagate_error (error, g_steal_pointer (&problem));
      return FALSE;
    }
  }
  return TRUE;
}

static int
by_maker (gconstpointer a, gconstpointer b, gpointer program)
{
  guint x = fb_program_result (program, *(const guint *)a)->prim->id;
  guint y = fb_program_result (program, *(const guint *)b)->prim->id;

  return (x > y) - (x < y);
}

gboolean
fb_run_in_stages (const FbEvaluator *evaluator, const FbStagedRun *run, GError **error)
{
  const FbProgram *program = run->program;
  g_autofree guint *last_readers = g_new0 (guint, program->values->len + 1);
  g_autofree FbTensor **carried = g_new0 (FbTensor *, program->values->len + 1);
  g_autoptr (GArray) results = g_array_new (FALSE, FALSE, sizeof (guint));

  FB_EACH (FbPrim, prim, program->prims)
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        last_readers[prim->operands[slot]->base->id] = prim->id;
  for (guint i = 0; i < program->results->len; i++)
    g_array_append_val (results, i);
  g_array_sort_with_data (results, by_maker, (gpointer)program);

  gboolean ok = run_all (&(Stages){ evaluator, run, last_readers, carried, results }, error);
  for (guint id = 0; id < program->values->len; id++)
    g_clear_pointer (&carried[id], fb_tensor_free);
  return ok;
}

typedef struct {
  FbBackend *backend;
  FbStats *stats;
} Summaries;

static gboolean
summarise (guint result, const FbTensor *tensor, gpointer data, GError **error)
{
  const Summaries *summaries = data;
  return summaries->backend->summarise (summaries->backend, tensor, &summaries->stats[result], NULL,
                                        error);
}

gboolean
fb_summarise_in_stages (const FbEvaluator *evaluator, FbStagedRun run, FbStats *stats,
                        GError **error)
{
  Summaries summaries = { evaluator->backend, stats };

  run.visit = summarise;
  run.data = &summaries;
  run.counts_results = TRUE;
  return fb_run_in_stages (evaluator, &run, error);
}
