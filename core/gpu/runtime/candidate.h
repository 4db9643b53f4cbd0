/* A way to run a group. Providers propose candidates; the tuner builds, verifies and races them. */
#pragma once

#include "gpu/runtime/device.h"
#include "ir/program.h"

#include <json-glib/json-glib.h>

typedef struct {
  /* An address for each of the group's inputs and results. An input is aligned as its primitive
   * says; results and the workspace are aligned to 256 bytes, and hold rubbish. */
  const CUdeviceptr *inputs, *results;
  CUdeviceptr workspace;
  CUstream stream;
} FbLaunch;

typedef enum {
  FB_CANDIDATE_UNTRIED,
  FB_CANDIDATE_OK,
  FB_CANDIDATE_WRONG,
  FB_CANDIDATE_REFUSED,
  FB_CANDIDATE_CRASHED,
} FbCandidateState;

typedef struct _FbCandidate FbCandidate;

typedef struct {
  const char *by; /* "cudnn", "cublas" or "kernel" */
  /* Does the slow part, on a pool thread with the context current, and sets @workspace. It must put
   * no work on the GPU. An error is why the candidate is refused. */
  gboolean (*build) (FbCandidate *self, GError **error);
  /* Queues the work on the stream, perhaps under graph capture, so it must neither wait nor
   * allocate. The addresses differ between calls. Offsets and indices have been checked. */
  gboolean (*launch) (FbCandidate *self, const FbLaunch *launch, GError **error);
  /* Frees what build made, if anything, after which it may be built again. May be NULL, like the
   * next. */
  void (*unbuild) (FbCandidate *self);
  /* Frees the rest of the provider's own fields. */
  void (*finalize) (FbCandidate *self);
  /* The CUDA source that build compiles, if it does: tests compile it without a GPU. */
  char *(*source) (FbCandidate *self);
} FbCandidateClass;

/* The first member of a provider's own struct. */
struct _FbCandidate {
  const FbCandidateClass *klass;
  FbGpu *gpu;
  const FbProgram *program; /* outlives the candidate */
  char *id;                 /* short, readable, unique in its group and the same in every process */
  JsonObject *knobs;        /* numbers, for the report */
  GPtrArray *notes;         /* static strings, for the report */
  gint64 workspace;
  gint64 engine;             /* cuDNN's global index, or -1 */
  gboolean is_slow_to_build; /* it compiles for longer than a first time can wait */
  gboolean is_unsafe; /* known to fault, as @why says; it runs only as written, or if pinned */

  /* The tuner's. A provider may set @state to refused, with @why. */
  FbCandidateState state;
  char *why;
  double time_us, error;
  gboolean is_raced; /* its time is from the final round */
  gboolean is_built;
};

/* Allocates @size zeroed bytes, and appends the candidate to @candidates, which owns it. */
gpointer fb_candidate_add (GPtrArray *candidates, const FbCandidateClass *klass, gsize size,
                           FbGpu *gpu, const FbProgram *program, const char *id_format, ...)
  G_GNUC_PRINTF (6, 7);
void fb_candidate_free (FbCandidate *candidate);

/* Appends the candidates that it has for a group's program, the likeliest first, or none. It is
 * quick and does not touch the GPU, which may be a profile.
 *
 * A group with a product has just one, or the two of a gate, with maps in front of the operands and
 * an epilogue, as gpu/generate/epilogue.h describes. Attention is a group by itself. */
typedef void (*FbProvider) (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
