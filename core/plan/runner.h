/* Runs programs in another program's process, on its tensors. Where plan/backend.h makes its own
 * inputs, tunes and reports, a runner only executes what the worker has tuned. */
#pragma once

#include "plan/backend.h"

typedef struct {
  FbType type; /* how the caller's tensor lies */
  int updates; /* the argument that it is written over, or -1 */
} FbCallResult;

/* What a call passes and gets. Inputs that are no arguments keep their fills. */
typedef struct {
  FbProgram *program;
  GPtrArray *arguments; /* of FbValue: some of the program's inputs, and all that are updated */
  GArray *results;      /* of FbCallResult, one for each of the program's */
} FbSignature;

/* Without arguments, and with each result dense in the order of its axes. */
FbSignature *fb_signature_new (const FbProgram *program);
void fb_signature_free (FbSignature *signature);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbSignature, fb_signature_free)

/* Whether what computes @value can write it straight into the caller's tensor for @result. */
gboolean fb_result_is_direct (const FbCallResult *result, const FbValue *value);

#define FB_ARGUMENT_ALIGNMENT 16
#define FB_RESULT_ALIGNMENT 256

/* Addresses on the runner's device, of tensors that lie as the signature says. On a GPU they are
 * aligned as above, the scratch memory as a result. */
typedef struct {
  /* On a GPU, NULL stands for a weight that is as it was in the last call. */
  const gpointer *arguments;
  const gpointer *results; /* that of one which updates an argument is not used */
  gpointer scratch, stream;
} FbCallTensors;

/* A loaded program. It is the first member of the device's own struct. */
typedef struct {
  FbRunner *runner;
  const FbSignature *signature;
  gint64 scratch; /* the bytes that each call must lend it */
} FbCallable;

/* One thread at a time may load and unload. Any number may call and check meanwhile. */
struct _FbRunner {
  /* Its "kind", its "name", and in "libraries" the paths of those that the worker must tune with.
   */
  JsonObject *(*describe) (FbRunner *self);
  /* Takes the plan that the worker chose for a request like @tuned, of which only the mode, the
   * effort and the pins count. Fails with FB_ERROR_REFUSED if there is none. @signature must
   * outlive the callable. */
  FbCallable *(*load) (FbRunner *self, const FbSignature *signature, const FbRequest *tuned,
                       GError **error);
  /* Queues the work, or on the CPU does it. FB_ERROR_INVALID means an index out of range: on a GPU
   * in an earlier call, and this one is then not made. */
  gboolean (*call) (FbCallable *callable, const FbCallTensors *tensors, GError **error);
  /* Waits for all calls, and fails as the next would. */
  gboolean (*check) (FbCallable *callable, GError **error);
  void (*unload) (FbCallable *callable);
  /* New memory with the values of an input or a constant. */
  GBytes *(*fill) (FbRunner *self, const FbValue *source, GError **error);
  void (*free) (FbRunner *self);

  GHashTable *fills; /* runner.c's */
};

/* As @self->fill, but callables share an input's memory, so each size of a model does not hold its
 * weights again. Only load may call this, and only it and unload may drop the reference. */
GBytes *fb_runner_share_fill (FbRunner *self, const FbValue *source, GError **error);
