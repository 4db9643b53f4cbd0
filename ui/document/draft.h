/* Unsaved work, written aside so that it outlives a crash. A draft is locked by the process that
 * keeps it, so one that can be locked belongs to nobody. */
#pragma once

#include "document/document.h"

typedef struct _FbDraft FbDraft;

/* Keeps a draft of @document for as long as that is modified. */
FbDraft *fb_draft_new (FbDocument *document);
/* Locks and reads the drafts that were left behind, on any thread. Each is then kept like a new
 * one. Returns an array of FbDraft, which frees none. */
GPtrArray *fb_draft_claim_orphans (void);
FbDocument *fb_draft_get_document (FbDraft *draft);

/* Deletes the draft. */
void fb_draft_discard (FbDraft *draft);
/* Leaves the draft on disk, to be offered again. */
void fb_draft_release (FbDraft *draft);
