/* For people, the passes of a repeat stand as one, with * for their number. */
#pragma once

#include <glib.h>

/* @text with * for each number between two slashes. */
char *fb_fold_path (const char *text);
