/* Groups with one key have the same candidates, and a model repeats each key in every layer. */
#pragma once

#include <json-glib/json-glib.h>

/* Leaves "candidates" on the first group with each key, and gives the later ones its index as
 * "candidates_of". With @in_blocks_only, a group with no node inside a block keeps its list. The
 * report gets a new array, and the old groups stay as they are. */
void fb_report_list_candidates_once (JsonObject *report, gboolean in_blocks_only);
/* Gives each group its list again, which it shares with the others. Changes them in place. */
void fb_report_restore_candidates (JsonObject *report);
