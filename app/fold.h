/* For people, the passes of a repeat stand as one, with * for their number. */
#pragma once

#include <json-glib/json-glib.h>

/* @text with * for each number between two slashes. */
char *fb_fold_path (const char *text);
/* New groups, one for those that differ only in their passes. Each has the sums of their times,
 * floors, flops and bytes, their "count", and the "number" of the first, counted from 1. */
JsonArray *fb_fold_groups (JsonArray *groups);
