/* Words and numbers for people to read. Numbers have a decimal point in every locale. */
#pragma once

#include <glib.h>

/* The entry of @names that @name is most like, ignoring case. NULL only if there are none. A @count
 * of -1 means up to a NULL. */
const char *fb_nearest_name (const char *name, const char *const *names, int count);
/* The same, but NULL unless it is near enough to be a slip of the fingers. */
const char *fb_similar_name (const char *name, const char *const *names, int count);
/* "a, b or c" for the @conjunction "or". A long list ends in "… and 12 more". */
char *fb_format_list (const char *const *names, int count, const char *conjunction);
/* Valid UTF-8 without control characters, cut short with an ellipsis if long. */
char *fb_format_excerpt (const char *text);

/* The shortest text that reads back as @value: "0.1", "3", "1e-8", "inf", "nan". Returns @buffer.
 */
const char *fb_format_double (char buffer[G_ASCII_DTOSTR_BUF_SIZE], double value);
/* To @digits significant digits, without trailing zeros: "0.000244", "1.5e-8". */
char *fb_format_real (double value, int digits);
/* To three digits: "9.80 µs", "1.42 ms", "2.50 s". */
char *fb_format_time (double microseconds);
/* "512 B", "1.50 MiB". */
char *fb_format_bytes (double bytes);
/* "1,048,576". */
char *fb_format_count (gint64 count);
/* With an SI prefix: "788 TFLOP/s" for 7.88e14 and "FLOP/s". */
char *fb_format_si (double value, const char *unit);
