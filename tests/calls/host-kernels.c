/* Stand-ins for the parts of the back end that would compile or run a kernel, or call a library. */
#include "cpu/run.h"
#include "gpu/cudnn/engines.h"
#include "gpu/reference/tensors.h"
#include "gpu/runtime/compiler.h"
#include "gpu/tune/providers.h"
#include "host-gpu.h"
#include "plan/composites.h"

#include <cublasLt.h>
#include <cudnn.h>

#define WORKSPACE 300

typedef struct {
  const FbProgram *program;
  CUdeviceptr workspace;
  CUdeviceptr addresses[]; /* of the inputs, and then of the results */
} Work;

static void
run_group (gpointer data)
{
  const Work *work = data;
  g_autoptr (FbProgram) program = fb_spell_composites (work->program, NULL, NULL);
  g_autofree FbTensor **placed = g_new0 (FbTensor *, program->values->len);
  g_autoptr (GBytes) nobody = g_bytes_new (NULL, 0);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  g_autoptr (GError) error = NULL;
  const CUdeviceptr *address = work->addresses;

  memset ((void *)work->workspace, 0x7b, WORKSPACE);
  FB_EACH (FbValue, input, program->inputs) {
    g_assert_cmpuint (*address % input->prim->alignment, ==, 0);
    placed[input->id] = fb_tensor_wrap (&input->type, (void *)*address++, nobody);
    g_ptr_array_add (inputs, placed[input->id]);
  }

  g_autoptr (GPtrArray) results = fb_cpu_execute (&(FbCpuRun){ program, .placed = placed }, &error);
  g_assert_no_error (error);
  FB_EACH (FbTensor, result, results)
    fb_tensor_assign (&(FbTensor){ result->type, (void *)*address++ }, result);
  fb_host_gpu.groups++;
}

static gboolean
build (FbCandidate *self, GError **error)
{
  self->workspace = WORKSPACE;
  return TRUE;
}

static gboolean
launch (FbCandidate *self, const FbLaunch *launch, GError **error)
{
  guint n_inputs = self->program->inputs->len, n_results = self->program->results->len;
  Work *work = g_malloc (sizeof *work + (n_inputs + n_results) * sizeof (CUdeviceptr));

  g_assert_cmpint (self->workspace, ==, WORKSPACE);
  g_assert_cmpuint (launch->workspace % 256, ==, 0);
  *work = (Work){ self->program, launch->workspace };
  for (guint i = 0; i < n_inputs + n_results; i++)
    work->addresses[i] = i < n_inputs ? launch->inputs[i] : launch->results[i - n_inputs];
  fb_host_gpu_queue (launch->stream, run_group, work);
  return TRUE;
}

void
fb_propose_kernels (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  static const FbCandidateClass klass = { "kernel", build, launch };

  fb_candidate_add (candidates, &klass, sizeof (FbCandidate), gpu, program, FB_HOST_CANDIDATE);
}

CUfunction
fb_gpu_kernel (FbGpu *gpu, const char *source, const char *name, CUmodule *holder, GError **error)
{
  return (CUfunction)name;
}

gboolean
fb_gpu_fill (FbGpu *gpu, const FbFill *fill, const FbType *type, CUdeviceptr to, GError **error)
{
  g_autoptr (FbTensor) host = fb_fill_make (fill, type, error);

  if (host)
    memcpy ((void *)to, host->data, fb_type_span (type));
  return host != NULL;
}

char *
fb_compiler_identity (void)
{
  return g_strdup ("none");
}

FbCudnn *
fb_cudnn_new (FbGpu *gpu, GError **error)
{
  return (FbCudnn *)gpu;
}

void
fb_cudnn_free (FbCudnn *cudnn)
{
}

gboolean
fb_cudnn_propose (FbCudnn *cudnn, const FbProgram *program, const FbProgram *form,
                  GPtrArray *candidates, GError **error)
{
  return FALSE;
}

size_t
cudnnGetVersion (void)
{
  return 0;
}

size_t
cublasLtGetVersion (void)
{
  return 0;
}
