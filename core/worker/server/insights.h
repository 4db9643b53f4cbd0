/* The report's "fp8" and "moe". They come from a program of their own, which reduces on the device,
 * so the timed plan stays as it is and little is downloaded. */
#pragma once

#include "worker/server/work.h"

typedef struct _FbInsights FbInsights;

/* For the nodes that take part in @run, a program of @work. NULL if none has such figures. */
FbInsights *fb_insights_new (FbWork *work, const FbProgram *run);
void fb_insights_free (FbInsights *insights);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbInsights, fb_insights_free)

const FbProgram *fb_insights_get_program (FbInsights *insights);
/* Adds the keys to @report, from that program's results, which lie on @backend. */
gboolean fb_insights_report (FbInsights *insights, FbBackend *backend, GPtrArray *tensors,
                             JsonObject *report, GError **error);
