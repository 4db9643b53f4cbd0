#include "gpu/cudnn/engines.h"

#include "base/json.h"
#include "gpu/cudnn/faults.h"
#include "gpu/cudnn/hazards.h"
#include "gpu/cudnn/lower.h"
#include "gpu/cudnn/ragged.h"

/* How far down the heuristics' lists the race goes. Compiling a configuration takes up to two
 * seconds. */
#define MAX_LISTED 64
#define MAX_PRECOMPILED 24
#define MAX_COMPILED 12
#define MAX_FALLBACKS 4
#define SCALAR_BYTES 16

struct FbCudnn {
  FbGpu *gpu;
  cudnnHandle_t handle; /* NULL for a profile */
  CUstream stream;      /* the handle's */
  FbScope scope;
  FbDescriptor properties; /* for a profile */
};

typedef struct {
  FbCandidate candidate;
  FbCudnn *cudnn;
  FbOpGraph *graph; /* its scope holds @config */
  FbDescriptor config, plan;
  FbScope built;
  CUdeviceptr scalars; /* if the graph wants any on the GPU, SCALAR_BYTES apart */
  CUfunction ragged;   /* or NULL */
  char *cache_key;     /* set if building it compiles */
} Engine;

static const char *const knob_names[] = {
  "SPLIT_K",
  "SWIZZLE",
  "TILE_SIZE",
  "USE_TEX",
  "EDGE",
  "KBLOCK",
  "LDGA",
  "LDGB",
  "CHUNK_K",
  "SPLIT_H",
  "WINO_TILE",
  "MULTIPLY",
  "SPLIT_K_BUF",
  "TILEK",
  "STAGES",
  "REDUCTION_MODE",
  "CTA_SPLIT_K_MODE",
  "SPLIT_K_SLC",
  "IDX_MODE",
  "SLICED",
  "SPLIT_RS",
  "SINGLEBUFFER",
  "LDGC",
  "SPECFILT",
  "KERNEL_CFG",
  "WORKSPACE",
  "TILE_CGA",
  "TILE_CGA_M",
  "TILE_CGA_N",
  "BLOCK_SIZE",
  "OCCUPANCY",
  "ARRAY_SIZE_PER_THREAD",
  "NUM_C_PER_BLOCK",
  "SPLIT_COLS",
  "TILE_ROWS",
  "TILE_COLS",
  "LOAD_SIZE",
  "CTA_COUNT",
  "STREAM_K",
  "SPLIT_P_SLC",
  "TILE_M",
  "TILE_N",
  "WARP_SPEC_CFG",
  "SWAP_AB",
};

static const char *const note_names[] = {
  [CUDNN_NUMERICAL_NOTE_TENSOR_CORE] = "tensor cores",
  [CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS] = "narrows its inputs",
  [CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION] = "sums in reduced precision",
  [CUDNN_NUMERICAL_NOTE_FFT] = "FFT",
  [CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC] = "nondeterministic",
  [CUDNN_NUMERICAL_NOTE_WINOGRAD] = "Winograd",
  [CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP] = "keeps NaN",
};

FbCudnn *
fb_cudnn_new (FbGpu *gpu, GError **error)
{
  g_autoptr (FbCudnn) cudnn = g_new0 (FbCudnn, 1);
  cudnnStatus_t status;

  cudnn->gpu = gpu;
  cudnn->stream = gpu->stream;
  if (gpu->profile)
    cudnn->properties = FB_DESCRIPTOR (&cudnn->scope, DEVICEPROP,
                                       FB_LIST (DEVICEPROP_JSON_REPRESENTATION, CHAR,
                                                (gint64)strlen (gpu->profile) + 1, gpu->profile));
  else if ((status = cudnnCreate (&cudnn->handle)) != CUDNN_STATUS_SUCCESS)
    fb_fail (&cudnn->scope.error, FB_ERROR_DEVICE,
             "it says %s. Check with nvidia-smi that the GPU has memory free",
             cudnnGetErrorString (status));
  else
    fb_cudnn_check (cudnnSetStream (cudnn->handle, gpu->stream), &cudnn->scope.error);
  if (fb_scope_check (&cudnn->scope, error))
    return g_steal_pointer (&cudnn);
  g_prefix_error (error,
                  gpu->profile ? "cuDNN does not take this profile: " : "cuDNN does not start: ");
  return NULL;
}

void
fb_cudnn_free (FbCudnn *cudnn)
{
  fb_scope_clear (&cudnn->scope);
  if (cudnn->handle)
    cudnnDestroy (cudnn->handle);
  g_free (cudnn);
}

char *
fb_cudnn_version (void)
{
  size_t version = cudnnGetVersion ();

  return g_strdup_printf ("%zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
}

char *
fb_cudnn_read_profile (FbCudnn *cudnn, GError **error)
{
  g_auto (FbScope) scope = { 0 };
  FbDescriptor properties =
    FB_DESCRIPTOR (&scope, DEVICEPROP, FB_POINTER (DEVICEPROP_HANDLE, HANDLE, cudnn->handle));
  char *text = fb_descriptor_get_text (properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION);

  if (!text && fb_scope_check (&scope, error))
    fb_fail (error, FB_ERROR_DEVICE, "cuDNN gave no properties for this GPU");
  return text;
}

static void
engine_unbuild (FbCandidate *candidate)
{
  Engine *self = (Engine *)candidate;

  fb_scope_clear (&self->built);
  if (self->scalars)
    cuMemFree (self->scalars);
  self->scalars = 0;
}

static gboolean
upload_scalars (Engine *self, GError **error)
{
  const GArray *scalars = self->graph->scalars;

  for (guint i = 0; i < scalars->len; i++) {
    const FbScalarValue *scalar = &g_array_index (scalars, FbScalarValue, i);

    if (!scalar->is_on_device)
      continue;
    if ((!self->scalars
         && !FB_CUDA (cuMemAlloc (&self->scalars, scalars->len * SCALAR_BYTES), error))
        || !FB_CUDA (cuMemcpyHtoD (self->scalars + i * SCALAR_BYTES, scalar, sizeof scalar->real),
                     error))
      return FALSE;
  }
  return !self->scalars || FB_CUDA (cuStreamSynchronize (NULL), error);
}

/* Where cuDNN's own part of the workspace starts. */
static gint64
scratch_end (const Engine *self)
{
  return g_array_index (self->graph->scratch, gint64, self->graph->scratch->len - 1);
}

static gboolean
engine_build (FbCandidate *candidate, GError **error)
{
  Engine *self = (Engine *)candidate;
  FbCache *cache = candidate->gpu->cache;
  g_autoptr (GBytes) saved = self->cache_key ? fb_cache_get (cache, "plan", self->cache_key) : NULL;
  g_autofree char *text = NULL;

  self->plan = NULL;
  if (saved)
    self->plan = FB_DESCRIPTOR (
      &self->built, EXECUTION_PLAN, FB_POINTER (EXECUTION_PLAN_HANDLE, HANDLE, self->cudnn->handle),
      FB_LIST (EXECUTION_PLAN_JSON_REPRESENTATION, CHAR, (gint64)g_bytes_get_size (saved) + 1,
               g_bytes_get_data (saved, NULL)));
  if (!self->plan) {
    engine_unbuild (candidate);
    self->plan = FB_DESCRIPTOR (&self->built, EXECUTION_PLAN,
                                FB_POINTER (EXECUTION_PLAN_HANDLE, HANDLE, self->cudnn->handle),
                                FB_PART (EXECUTION_PLAN_ENGINE_CONFIG, self->config));
    if (self->cache_key
        && (text =
              fb_descriptor_get_text (self->plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)))
      fb_cache_put (cache, "plan", self->cache_key, text, strlen (text));
  }
  candidate->workspace =
    scratch_end (self)
    + fb_descriptor_get_int (self->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  return fb_scope_check (&self->built, error) && upload_scalars (self, error)
         && fb_ragged_build (candidate->gpu, self->graph->form, &self->ragged, error);
}

/* Only a call from another program brings a stream that is not the GPU's own. */
static gboolean
follow_stream (FbCudnn *cudnn, CUstream stream, GError **error)
{
  if (stream != cudnn->stream && !fb_cudnn_check (cudnnSetStream (cudnn->handle, stream), error))
    return FALSE;
  cudnn->stream = stream;
  return TRUE;
}

/* Runs our kernel on @addresses, which are in the order of @uids. From both it then takes the
 * inputs that only that kernel reads. */
static gboolean
prepare_ragged (Engine *self, GArray *uids, GPtrArray *addresses, CUstream stream, GError **error)
{
  const FbOpGraph *graph = self->graph;
  g_autofree CUdeviceptr *by_value = g_new0 (CUdeviceptr, graph->form->values->len);

  for (guint i = uids->len - graph->scalars->len; i-- > 0;) {
    const FbValue *value = fb_op_graph_value (graph, g_array_index (uids, gint64, i));

    by_value[value->id] = (CUdeviceptr)addresses->pdata[i];
    if (fb_ragged_reads_alone (value)) {
      g_array_remove_index (uids, i);
      g_ptr_array_remove_index (addresses, i);
    }
  }
  return fb_ragged_launch (self->candidate.gpu, graph->form, self->ragged, by_value, stream, error);
}

static gboolean
engine_launch (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  Engine *self = (Engine *)candidate;
  g_autoptr (GArray) uids = g_array_copy (self->graph->uids);
  g_autoptr (GPtrArray) addresses = g_ptr_array_sized_new (uids->len);
  g_auto (FbScope) scope = { 0 };
  FbDescriptor pack;

  for (guint i = 0; i < candidate->program->inputs->len; i++)
    g_ptr_array_add (addresses, (void *)launch->inputs[i]);
  for (guint i = 0; i < candidate->program->results->len; i++)
    g_ptr_array_add (addresses, (void *)launch->results[i]);
  for (guint i = 0; i + 1 < self->graph->scratch->len; i++)
    g_ptr_array_add (addresses,
                     (void *)(launch->workspace + g_array_index (self->graph->scratch, gint64, i)));
  for (guint i = 0; i < self->graph->scalars->len; i++) {
    FbScalarValue *scalar = &g_array_index (self->graph->scalars, FbScalarValue, i);

    g_ptr_array_add (addresses,
                     scalar->is_on_device ? (void *)(self->scalars + i * SCALAR_BYTES) : scalar);
  }
  if (self->ragged && !prepare_ragged (self, uids, addresses, launch->stream, error))
    return FALSE;
  pack = FB_DESCRIPTOR (&scope, VARIANT_PACK,
                        FB_LIST (VARIANT_PACK_UNIQUE_IDS, INT64, uids->len, uids->data),
                        FB_LIST (VARIANT_PACK_DATA_POINTERS, VOID_PTR, uids->len, addresses->pdata),
                        FB_ONE (VARIANT_PACK_WORKSPACE, VOID_PTR, void *,
                                (void *)(launch->workspace + scratch_end (self))));
  return fb_scope_check (&scope, error) && follow_stream (self->cudnn, launch->stream, error)
         && fb_cudnn_check (cudnnBackendExecute (self->cudnn->handle, self->plan, pack), error);
}

static void
engine_finalize (FbCandidate *candidate)
{
  Engine *self = (Engine *)candidate;

  fb_op_graph_unref (self->graph);
  g_free (self->cache_key);
}

static const FbCandidateClass engine_class = {
  .by = "cudnn",
  .build = engine_build,
  .launch = engine_launch,
  .unbuild = engine_unbuild,
  .finalize = engine_finalize,
};

/* Returns the candidate's id, such as "eng7 k24=11 k27=1". */
static char *
read_knobs (FbDescriptor config, gint64 index, JsonObject *knobs)
{
  g_auto (FbScope) scope = { 0 };
  FbDescriptor choices[32];
  int n =
    fb_descriptor_get_parts (&scope, config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                             CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, G_N_ELEMENTS (choices), choices);
  g_autoptr (GTree) sorted = g_tree_new ((GCompareFunc)strcmp);
  g_autoptr (GStringChunk) texts = g_string_chunk_new (256);
  GString *id = g_string_new (NULL);

  for (int i = 0; i < n; i++) {
    gint64 value = fb_descriptor_get_int (choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
    guint type = 0;
    char text[48];

    fb_descriptor_get (choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1,
                       &type);
    g_snprintf (text, sizeof text, "KNOB_%u", type);
    json_object_set_int_member (knobs, type < G_N_ELEMENTS (knob_names) ? knob_names[type] : text,
                                value);
    g_snprintf (text, sizeof text, " k%u=%" G_GINT64_FORMAT, type, value);
    g_tree_insert (sorted, g_string_chunk_insert (texts, text), NULL);
  }
  g_string_printf (id, "eng%" G_GINT64_FORMAT, index);
  for (GTreeNode *node = g_tree_node_first (sorted); node; node = g_tree_node_next (node))
    g_string_append (id, g_tree_node_key (node));
  return g_string_free (id, FALSE);
}

/* A bit for each note. */
static guint
read_notes (FbDescriptor engine, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type)
{
  guint notes[32], bits = 0;

  for (gint64 n = fb_descriptor_get (engine, name, type, G_N_ELEMENTS (notes), notes); n-- > 0;)
    bits |= 1U << notes[n] % 32;
  return bits;
}

/* What the notes alone rule out, which saves building it. */
static const char *
objection (const FbProgram *program, guint notes)
{
  guint rough = 1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION
                | 1U << CUDNN_NUMERICAL_NOTE_FFT | 1U << CUDNN_NUMERICAL_NOTE_WINOGRAD;

  FB_EACH (FbPrim, prim, program->prims) {
    gboolean is_f32 = fb_prim_multiplies (prim) && prim->operands[0]->type.dtype == FB_F32;

    if (is_f32 && !program->tf32 && notes & 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
      return "it computes f32 as TF32, and the graph says \"tf32\": false";
    if (fb_prim_has_window (prim) && notes & rough)
      return "its method is less exact than summing the products in f32";
  }
  return NULL;
}

typedef struct {
  FbCudnn *cudnn;
  const FbProgram *program;
  FbOpGraph *graph;
  char *form_text;
  GPtrArray *candidates;
  int room[2]; /* for more that are precompiled, and that are not */
} Listing;

static void
add_engine (Listing *l, FbDescriptor config)
{
  g_auto (FbScope) scope = { 0 };
  g_autoptr (JsonObject) knobs = json_object_new ();
  g_autofree char *id = NULL;
  FbDescriptor engine = NULL;
  gboolean compiles;
  gint64 index;
  guint notes;
  Engine *self;

  if (!fb_descriptor_get_parts (&scope, config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1, &engine))
    return;
  index = fb_descriptor_get_int (engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
  notes = read_notes (engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  compiles = read_notes (engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE)
               >> CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION
             & 1;
  id = read_knobs (config, index, knobs);
  FB_EACH (FbCandidate, other, l->candidates)
    if (g_str_equal (other->id, id))
      return;
  if (!objection (l->program, notes) && l->room[compiles]-- <= 0)
    return;

  self = fb_candidate_add (l->candidates, &engine_class, sizeof *self, l->cudnn->gpu, l->program,
                           "%s", id);
  self->cudnn = l->cudnn;
  self->graph = g_atomic_rc_box_acquire (l->graph);
  self->config = config;
  self->cache_key = compiles ? g_strconcat (l->form_text, id, NULL) : NULL;
  self->candidate.engine = index;
  self->candidate.is_slow_to_build = compiles;
  fb_json_merge (self->candidate.knobs, knobs);
  for (guint note = 0; note < G_N_ELEMENTS (note_names); note++)
    if (notes >> note & 1 && note_names[note])
      g_ptr_array_add (self->candidate.notes, (gpointer)note_names[note]);
  if (compiles)
    g_ptr_array_add (self->candidate.notes, "compiled at run time");
  self->candidate.why = g_strdup (objection (l->program, notes));
  self->candidate.state = self->candidate.why ? FB_CANDIDATE_REFUSED : FB_CANDIDATE_UNTRIED;
  if (!self->candidate.why) {
    self->candidate.why = g_strdup (fb_cudnn_engine_fault (l->cudnn->gpu, l->program, index));
    self->candidate.is_unsafe = self->candidate.why != NULL;
  }
}

static int
list_configs (FbCudnn *cudnn, FbOpGraph *graph, cudnnBackendHeurMode_t mode, FbDescriptor *configs)
{
  g_auto (FbScope) scope = { 0 };
  FbDescriptor heuristics = FB_DESCRIPTOR (
    &scope, ENGINEHEUR, FB_PART (ENGINEHEUR_OPERATION_GRAPH, graph->graph),
    FB_ENUM (ENGINEHEUR_MODE, HEUR_MODE, mode), FB_PART (ENGINEHEUR_DEVICEPROP, cudnn->properties));
  gint64 n = fb_descriptor_get (heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);

  return n ? fb_descriptor_get_parts (&graph->scope, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, (int)MIN (n, MAX_LISTED),
                                      configs)
           : 0;
}

gboolean
fb_cudnn_propose (FbCudnn *cudnn, const FbProgram *program, const FbProgram *form,
                  GPtrArray *candidates, GError **error)
{
  const char *fault = fb_cudnn_block_scales_fault (cudnn->gpu, form);
  const char *hazard = fault ? fault : fb_cudnn_hazard (form);
  g_autoptr (FbOpGraph) graph = hazard ? NULL : fb_op_graph_new (form, cudnn->handle, error);
  g_autofree char *form_text = fb_program_format (form);
  Listing l = { cudnn, program, graph, form_text, candidates, { MAX_PRECOMPILED, MAX_COMPILED } };
  FbDescriptor configs[MAX_LISTED];
  g_autofree char *reason = NULL;
  gboolean has_any = FALSE;

  if (hazard)
    return fb_fail (error, FB_ERROR_REFUSED, "%s", hazard);
  if (!graph)
    return FALSE;
  for (int fallback = 0; fallback < 2 && (candidates || !has_any); fallback++) {
    int n =
      list_configs (cudnn, graph, fallback ? CUDNN_HEUR_MODE_FALLBACK : CUDNN_HEUR_MODE_A, configs);

    for (int i = 0; candidates && i < n; i++)
      add_engine (&l, configs[i]);
    has_any |= n > 0;
    l.room[0] = l.room[1] = MAX_FALLBACKS;
  }
  /* The heuristics succeed with an empty list, but leave each engine's refusal in the error string.
   */
  reason = fb_cudnn_take_reason ();
  return has_any
         || fb_fail (error, FB_ERROR_REFUSED, "%s",
                     reason ? reason : "cuDNN has no engine for this");
}
