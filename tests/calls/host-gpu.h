/* A GPU that is the host: stand-ins for the driver and for the providers, which the back end binds
 * to in place of the real ones. Its memory is the host's, and a group runs on the CPU back end,
 * which fails the test on an index out of range. Work is done when it is queued, or when its graph
 * is. */
#pragma once

#include "gpu/runtime/candidate.h"

#define FB_HOST_CANDIDATE "host"

typedef struct {
  int waits, allocations; /* so far */
  int launches;           /* by the host: a whole graph counts once */
  int groups;             /* that have run */
  int event_waits;
  int objects;          /* memory, events and graphs that have not been freed */
  CUstream last_stream; /* that work was queued on, captures aside */
  CUcontext context;    /* the current one */
} FbHostGpu;

extern FbHostGpu fb_host_gpu;

/* Queues a call of @work, and takes @data, which g_free can
 * free. */
void fb_host_gpu_queue (CUstream stream, void (*work) (gpointer data), gpointer data);
