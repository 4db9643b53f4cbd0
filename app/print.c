#include "print.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define WIDEST 110
#define NARROWEST 40

void
fb_print_heading (const char *text)
{
  gboolean bold = g_log_writer_supports_color (STDOUT_FILENO) && !g_getenv ("NO_COLOR");
  printf (bold ? "\n\033[1m%s\033[0m\n" : "\n%s\n", text);
}

char *
fb_format_plain (const char *text)
{
  char *plain = g_utf8_make_valid (text, -1);

  for (char *at = plain; *at; at++)
    if (g_ascii_iscntrl (*at))
      *at = ' ';
  return plain;
}

/* Into a pipe lines stay whole, for grep. */
static glong
line_width (void)
{
  struct winsize size = { 0 };
  return ioctl (STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col
           ? CLAMP (size.ws_col, NARROWEST, WIDEST)
           : G_MAXLONG;
}

void
fb_print_wrapped (const char *lead, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree char *text = g_strdup_vprintf (format, args);
  va_end (args);

  g_autofree char *plain = fb_format_plain (text);
  /* A command in backquotes stays on one line, so that it can be copied. */
  g_auto (GStrv) words = g_regex_split_simple ("`[^`]*`(*SKIP)(*FAIL)| ", plain, 0, 0);
  glong indent = g_utf8_strlen (lead, -1), column = indent, width = line_width ();

  fputs (lead, stdout);
  for (char **word = words; *word; word++) {
    glong length = g_utf8_strlen (*word, -1);
    if (word > words && column + 1 + length >= width) {
      printf ("\n%*s", (int)indent, "");
      column = indent;
    } else if (word > words) {
      putchar (' ');
      column++;
    }
    fputs (*word, stdout);
    column += length;
  }
  putchar ('\n');
}

char *
fb_format_bar (double share, int width, const char *rest)
{
  static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
  GString *bar = g_string_new (NULL);
  int left = share > 0 ? (int)ceil (MIN (share, 1) * width * 8) : 0;

  for (int cell = 0; cell < width; cell++, left -= 8)
    g_string_append (bar, left > 0 ? eighths[MIN (left, 8)] : rest);
  return g_string_free (bar, FALSE);
}

char *
fb_format_share (double share)
{
  if (!isfinite (share))
    return NULL;
  if (share > 0 && share < 1e-4)
    return g_strdup ("<0.01%");

  g_autofree char *number = fb_format_real (100 * share, share < 0.995 ? 2 : 3);
  return g_strconcat (number, "%", NULL);
}
