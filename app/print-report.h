/* The report of `run` or `plan`, for the terminal. */
#pragma once

#include <json-glib/json-glib.h>

/* Prints nothing unless @report has groups. */
void fb_print_report (JsonObject *report, gboolean with_candidates);
/* The report of `compare`. */
void fb_print_comparison (JsonObject *report);
/* Their parts that other files print. */
void fb_print_device (JsonObject *device);
void fb_print_health (JsonObject *health);
void fb_print_totals (JsonObject *report);
void fb_print_peak (JsonObject *report);
void fb_print_groups (JsonObject *report, gboolean with_candidates);
/* The "fixes" of a group or a verdict, each after @lead. */
void fb_print_fixes (const char *lead, JsonObject *owner);
/* The strings of @list with commas between, cut short if they are many. */
char *fb_format_names (JsonArray *list);
/* The member @key with fb_format_time or fb_format_real, or NULL if it is no number. */
char *fb_format_time_at (JsonObject *object, const char *key);
char *fb_format_real_at (JsonObject *object, const char *key, int digits);
