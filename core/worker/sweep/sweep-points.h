/* A sweep's points as data: their values, their results and their CSV. */
#pragma once

#include <json-glib/json-glib.h>

/* Reads the @values of fb_sweep_add_dim. */
JsonArray *fb_sweep_parse_values (const char *values, GError **error);
/* A pending point for each combination. @dims has an array of values under each name. */
JsonArray *fb_sweep_make_points (JsonObject *dims);
/* Ends @point with a run's final report. @device, which may be NULL, is the worker's. */
void fb_sweep_end_point (JsonObject *point, JsonObject *report, JsonObject *device);
/* The message of the first error among its diagnostics, with the node; or NULL. */
char *fb_sweep_explain_gap (JsonObject *point);
char *fb_sweep_points_to_csv (JsonArray *points);
