/* Where a report's time goes, by block and by op. */
#pragma once

#include "graph/graph.h"

/* The path of the node that a group's time counts for: its first product or attention, else its
 * first norm or sum, else its last node. NULL for a view, and for what is prepared. */
const char *fb_group_get_main_node (FbGraph *graph, JsonObject *group);
/* A group's "time_us", or on a device profile its "estimate_us". */
double fb_group_get_time (JsonObject *group);
/* The report's "totals": "blocks", if the graph has instances, and "ops". */
JsonObject *fb_report_make_totals (FbGraph *graph, JsonObject *report);
/* The groups end to end, inside their blocks, in the Trace Event Format that Perfetto and
 * chrome://tracing read. */
JsonObject *fb_report_make_trace (FbGraph *graph, JsonObject *report);
