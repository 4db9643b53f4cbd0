/* For people, the groups of a repeat's passes stand as one. */
#pragma once

#include <json-glib/json-glib.h>

/* New groups, one for those that differ only in their passes. Each has the sums of their times,
 * floors, flops and bytes, their "count", and the "number" of the first, counted from 1. */
JsonArray *fb_fold_groups (JsonArray *groups);
