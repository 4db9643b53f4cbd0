/* Logs that are not the frontend's: cuDNN's own API log, and PyTorch's report of a convolution that
 * failed. Their readers restate each graph as the frontend's JSON 1.0, which is then imported. */
#pragma once

#include "base/json.h"

/* Takes @graph, which starts on @line. */
typedef void (*FbLoggedFunc) (JsonObject *graph, guint line, gpointer data);

void fb_logged_scan_api (const char *at, const char *end, FbLoggedFunc found, gpointer data);
void fb_logged_scan_torch (const char *at, const char *end, FbLoggedFunc found, gpointer data);

/* A record of the API log is an object of its fields. A descriptor is an object too, with its kind
 * under FB_LOGGED_KIND, and an operation graph lists its operations under "operation". These give
 * NULL for a record that holds no graph. */
#define FB_LOGGED_KIND "descriptor_kind"

JsonObject *fb_logged_from_call (const char *function, JsonObject *record);
JsonObject *fb_logged_from_operations (JsonArray *list);
/* From the "operationGraph" that cuDNN 9 logs as JSON. */
JsonObject *fb_logged_from_json (JsonObject *operation_graph);

JsonObject *fb_logged_new (void);
/* @descriptor has "dimA", a "dataType" or "type", and perhaps "strideA" or a filter's "format". */
JsonObject *fb_logged_add_tensor (JsonObject *graph, const char *name, JsonObject *descriptor);
JsonObject *fb_logged_add_node (JsonObject *graph, const char *tag);
/* @side is "inputs" or "outputs". */
void fb_logged_connect (JsonObject *node, const char *side, const char *port, const char *tensor);
/* @word without @prefix, or as it is. NULL for NULL. */
const char *fb_logged_strip (const char *word, const char *prefix);
