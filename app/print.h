/* Prose and bars for the terminal, on stdout. */
#pragma once

#include <glib.h>

/* After a blank line, and in bold where that shows. */
void fb_print_heading (const char *text);
/* @lead, and then the text, wrapped to the terminal and indented as far as @lead is long. */
void fb_print_wrapped (const char *lead, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* @share of @width cells, in eighths of a block, padded with @rest. */
char *fb_format_bar (double share, int width, const char *rest);
/* "12.5%", and "<0.01%" for a share that is only just not 0. */
char *fb_format_share (double share);
/* On one line, and without what could steer the terminal. */
char *fb_format_plain (const char *text);
