#include "gpu/call/replay.h"

#define MAX_REPLAYS 16

typedef struct {
  CUgraphExec graph; /* NULL until the addresses have come twice */
  CUdeviceptr addresses[];
} Replay;

struct FbReplays {
  FbGpu *gpu;
  gsize size; /* of the addresses */
  FbQueue queue;
  gpointer data;
  GQueue recent; /* of Replay, the latest first */
};

/* The driver keeps a graph that is still running until it ends. */
static void
replay_free (gpointer data)
{
  g_autofree Replay *replay = data;

  if (replay->graph)
    cuGraphExecDestroy (replay->graph);
}

FbReplays *
fb_replays_new (FbGpu *gpu, guint n_addresses, FbQueue queue, gpointer data)
{
  return g_memdup2 (&(FbReplays){ gpu, n_addresses * sizeof (CUdeviceptr), queue, data },
                    sizeof (FbReplays));
}

void
fb_replays_free (FbReplays *self)
{
  g_queue_clear_full (&self->recent, replay_free);
  g_free (self);
}

static void
remember (FbReplays *self, const CUdeviceptr *addresses)
{
  Replay *replay = g_malloc0 (sizeof *replay + self->size);

  memcpy (replay->addresses, addresses, self->size);
  g_queue_push_head (&self->recent, replay);
  if (self->recent.length > MAX_REPLAYS)
    replay_free (g_queue_pop_tail (&self->recent));
}

/* On our own stream, since the caller's may be the default one, which cannot be captured. */
static gboolean
capture (FbReplays *self, Replay *replay, GError **error)
{
  CUstream stream = self->gpu->stream;
  CUgraph graph = NULL;
  gboolean ok;

  if (!FB_CUDA (cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_RELAXED), error))
    return FALSE;
  ok = self->queue (self->data, stream, error);
  ok = FB_CUDA (cuStreamEndCapture (stream, &graph), ok ? error : NULL) && ok
       && FB_CUDA (cuGraphInstantiateWithFlags (&replay->graph, graph, 0), error);
  if (graph)
    cuGraphDestroy (graph);
  return ok;
}

gboolean
fb_replays_launch (FbReplays *self, const CUdeviceptr *addresses, CUstream stream, GError **error)
{
  GList *link = self->recent.head;

  while (link && memcmp (((Replay *)link->data)->addresses, addresses, self->size) != 0)
    link = link->next;
  if (!link) {
    remember (self, addresses);
    return self->queue (self->data, stream, error);
  }

  Replay *replay = link->data;

  g_queue_unlink (&self->recent, link);
  g_queue_push_head_link (&self->recent, link);
  return (replay->graph || capture (self, replay, error))
         && FB_CUDA (cuGraphLaunch (replay->graph, stream), error);
}
