/* The driver's calls that a runner makes, with the rules that a real one has for them. */
#include "gpu/call/edges.h"
#include "host-gpu.h"

#include "base/each.h"

#include <stdlib.h>

#define PRIMARY ((CUcontext)&fb_host_gpu)

FbHostGpu fb_host_gpu;

typedef struct {
  void (*work) (gpointer data);
  gpointer data;
} Node;

/* A stream is all zeros, unless it is being captured. */
struct CUstream_st {
  GArray *captured; /* of Node */
};

static int n_captures;

static CUresult
count (int *counter)
{
  g_assert_true (fb_host_gpu.context == PRIMARY);
  ++*counter;
  return CUDA_SUCCESS;
}

static CUresult
count_wait (void)
{
  g_assert_cmpint (n_captures, ==, 0);
  return count (&fb_host_gpu.waits);
}

static CUresult
release (gpointer memory)
{
  fb_host_gpu.objects--;
  free (memory);
  return CUDA_SUCCESS;
}

/* Full of rubbish. */
static gpointer
allocate (size_t size)
{
  void *memory = NULL;

  g_assert_cmpint (posix_memalign (&memory, 256, size), ==, 0);
  count (&fb_host_gpu.allocations);
  count (&fb_host_gpu.objects);
  return memset (memory, 0x7b, size);
}

void
fb_host_gpu_queue (CUstream stream, void (*work) (gpointer data), gpointer data)
{
  if (stream && stream->captured) {
    g_array_append_vals (stream->captured, &(Node){ work, data }, 1);
    return;
  }
  count (&fb_host_gpu.launches);
  fb_host_gpu.last_stream = stream;
  work (data);
  g_free (data);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those differ by release. */

#define DOES(name, parameters, result)                                                             \
  CUresult name parameters                                                                         \
  {                                                                                                \
    (void)(result);                                                                                \
    return CUDA_SUCCESS;                                                                           \
  }

/* clang-format off */
DOES (cuInit, (unsigned flags), 0)
DOES (cuDriverGetVersion, (int *version), *version = 12080)
DOES (cuDeviceGetCount, (int *n), *n = 1)
DOES (cuDeviceGet, (CUdevice *device, int ordinal), *device = ordinal)
DOES (cuDeviceGetName, (char *name, int size, CUdevice device), g_strlcpy (name, "Host", size))
DOES (cuDeviceTotalMem, (size_t *bytes, CUdevice device), *bytes = 1L << 32)
DOES (cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), *value = 8)
DOES (cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), *context = PRIMARY)
DOES (cuDevicePrimaryCtxRelease, (CUdevice device), 0)
DOES (cuCtxGetCurrent, (CUcontext *context), *context = fb_host_gpu.context)
DOES (cuCtxSetCurrent, (CUcontext context), fb_host_gpu.context = context)
DOES (cuCtxSynchronize, (void), count_wait ())
DOES (cuStreamCreate, (CUstream *stream, unsigned flags), *stream = g_new0 (struct CUstream_st, 1))
DOES (cuStreamDestroy, (CUstream stream), g_free (stream))
DOES (cuStreamSynchronize, (CUstream stream), count_wait ())
DOES (cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), count (&fb_host_gpu.event_waits))
DOES (cuEventCreate, (CUevent *event, unsigned flags), *event = allocate (1))
DOES (cuEventDestroy, (CUevent event), release (event))
DOES (cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), *pool = NULL)
DOES (cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute which, void *value), 0)
DOES (cuMemPoolTrimTo, (CUmemoryPool pool, size_t size), 0)
DOES (cuMemAllocFromPoolAsync, (CUdeviceptr *to, size_t size, CUmemoryPool pool, CUstream stream), *to = (CUdeviceptr)allocate (size))
DOES (cuMemFreeAsync, (CUdeviceptr address, CUstream stream), release ((void *)address))
DOES (cuMemHostAlloc, (void **to, size_t size, unsigned flags), *to = allocate (size))
DOES (cuMemHostGetDevicePointer, (CUdeviceptr *to, void *host, unsigned flags), *to = (CUdeviceptr)host)
DOES (cuMemFreeHost, (void *memory), release (memory))
/* clang-format on */

CUresult
cuEventRecord (CUevent event, CUstream stream)
{
  /* Nothing outside a capture could wait for it. */
  g_assert_true (!stream || !stream->captured);
  return CUDA_SUCCESS;
}

CUresult
cuStreamIsCapturing (CUstream stream, CUstreamCaptureStatus *status)
{
  *status =
    stream && stream->captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

static void
node_clear (gpointer node)
{
  g_free (((Node *)node)->data);
}

CUresult
cuStreamBeginCapture (CUstream stream, CUstreamCaptureMode mode)
{
  g_assert_true (stream && !stream->captured);
  stream->captured = g_array_new (FALSE, FALSE, sizeof (Node));
  g_array_set_clear_func (stream->captured, node_clear);
  n_captures++;
  return CUDA_SUCCESS;
}

CUresult
cuStreamEndCapture (CUstream stream, CUgraph *graph)
{
  *graph = (CUgraph)g_steal_pointer (&stream->captured);
  n_captures--;
  fb_host_gpu.objects++;
  return CUDA_SUCCESS;
}

CUresult
cuGraphInstantiateWithFlags (CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
  *executable = (CUgraphExec)g_array_ref ((GArray *)graph);
  fb_host_gpu.objects++;
  return CUDA_SUCCESS;
}

CUresult
cuGraphDestroy (CUgraph graph)
{
  g_array_unref ((GArray *)graph);
  return release (NULL);
}

CUresult
cuGraphExecDestroy (CUgraphExec executable)
{
  return cuGraphDestroy ((CUgraph)executable);
}

CUresult
cuGraphLaunch (CUgraphExec executable, CUstream stream)
{
  g_assert_true (!stream || !stream->captured);
  fb_host_gpu.launches++;
  fb_host_gpu.last_stream = stream;
  for (FB_IN (Node, node, (GArray *)executable))
    node->work (node->data);
  return CUDA_SUCCESS;
}

typedef struct {
  void *to;
  const void *from;
  size_t size;
} Copy;

static void
copy_bytes (gpointer data)
{
  const Copy *copy = data;

  memcpy (copy->to, copy->from, copy->size);
}

CUresult
cuMemcpyDtoDAsync (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
  fb_host_gpu_queue (stream, copy_bytes,
                     g_memdup2 (&(Copy){ (void *)to, (void *)from, size }, sizeof (Copy)));
  return CUDA_SUCCESS;
}

/* The kernels of edges.cu, on three threads. */

static void
copy_cells (gpointer args)
{
  for (int thread = 0; thread < 3; thread++)
    fb_copy_cells (args, thread, 3);
}

static void
guard_indices (gpointer data)
{
  const FbGuardArgs *args = data;
  gboolean has_failed = FALSE;

  for (int thread = 0; thread < 3; thread++)
    has_failed |= fb_guard_clamp (args, thread, 3);
  for (int thread = 0; has_failed && args->are_offsets && thread < 3; thread++)
    fb_guard_clear (args, thread, 3);
  if (has_failed)
    args->faults[0] = args->number;
}

/* A function is its name. */
CUresult
cuLaunchKernel (CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                CUstream stream, void **arguments, void **extra)
{
  g_assert_cmpuint (blocks, >, 0);
  if (g_str_equal (function, "copy_cells"))
    fb_host_gpu_queue (stream, copy_cells, g_memdup2 (*arguments, sizeof (FbCopyArgs)));
  else
    fb_host_gpu_queue (stream, guard_indices, g_memdup2 (*arguments, sizeof (FbGuardArgs)));
  return CUDA_SUCCESS;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
