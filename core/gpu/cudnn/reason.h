#pragma once

#include <glib.h>

/* cuDNN's error string holds, for each engine that it asked, a trace from the condition that failed
 * up through its callers. This picks the engine that got furthest, and gives its reason in plain
 * words, followed by the condition as cuDNN wrote it. NULL if @log holds no reason. */
char *fb_cudnn_reason (const char *log);
