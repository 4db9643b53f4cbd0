/* A job as the worker has it. Any thread may use it. */
#pragma once

#include "graph/graph.h"
#include "worker/protocol/job.h"
#include "worker/protocol/protocol.h"

typedef struct {
  gint64 id;
  FbJob job; /* without the text */

  /* private */
  FbMessage *message;
  GMutex lock;
  FbGraph *graph;
} FbWork;

/* Takes @message, a "job". The graph is read when first needed. */
FbWork *fb_work_new (FbMessage *message);
FbWork *fb_work_ref (FbWork *work);
void fb_work_unref (FbWork *work);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbWork, fb_work_unref)

/* The flat graph, for this thread alone until fb_work_unlock. With NULL, nothing is locked. */
FbGraph *fb_work_lock (FbWork *work, GError **error);
/* The same for the graph as it is written, with its blocks. */
FbGraph *fb_work_lock_document (FbWork *work, GError **error);
void fb_work_unlock (FbWork *work);
/* A program for @wires, which ends in NULL; for NULL, one for the graph's outputs. */
FbProgram *fb_work_expand (FbWork *work, const char *const *wires, GError **error);
