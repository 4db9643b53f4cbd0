/* The Tensor page's panels of figures. Each function appends to a vertical box. Their buttons use
 * the page's actions. */
#pragma once

#include "viewer/study.h"

/* @traceable: whether the tensor is a wire, whose NaNs can be followed upstream. */
void fb_health_panel (GtkWidget *box, const FbSummary *summary, gboolean traceable);
/* Adds nothing if there is no comparison. */
void fb_comparison_panel (GtkWidget *box, FbStudy *study);
/* Those of the FP8 and the MoE node nearest before the probe, if the report has any. */
void fb_insight_panels (GtkWidget *box, FbRunner *runner);

/* Gives the FP8 node @id the scale that @insight, its entry in the report's "fp8", suggests. */
void fb_set_scale_from_amax (FbDocument *document, const char *id, JsonObject *insight);
