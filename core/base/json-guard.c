#include "base/json-guard.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#define FEW_KEYS 16
#define SHORT_TEXT ((gsize)1 << 20)
#define LONG_TEXT ((gsize)8 << 20)
/* What json-glib takes, and what a graph adds to it. */
#define BYTES_PER_VALUE ((gsize)120)
#define BYTES_PER_KEY ((gsize)220)
#define BYTES_PER_OBJECT ((gsize)400)

typedef struct {
  const char *at, *end;
  guint line, n_values, n_keys, n_objects;
  const FbJsonListing *listing;
  gboolean in_parts;  /* of the listing */
  guint n_entries[2]; /* its own, and those of its parts */
  GString *token;     /* the last key, unescaped, or the last number */
  GString *keys;      /* the first few of each open object, each ending in NUL; or NULL */
  GError **error;
} Guard;

static gboolean scan_value (Guard *guard, int depth, const FbJsonListing *listing);

G_GNUC_PRINTF (2, 3)
static gboolean
refuse (Guard *guard, const char *format, ...)
{
  g_autofree char *message = NULL;
  va_list args;

  va_start (args, format);
  message = g_strdup_vprintf (format, args);
  va_end (args);
  return fb_fail (guard->error, FB_ERROR_INVALID, "line %u: %s", guard->line, message);
}

static char
peek (const Guard *guard)
{
  return guard->at < guard->end ? *guard->at : '\0';
}

static gboolean
take (Guard *guard, const char *word)
{
  gsize length = strlen (word);

  if ((gsize)(guard->end - guard->at) < length || memcmp (guard->at, word, length) != 0)
    return FALSE;
  guard->at += length;
  return TRUE;
}

/* Returns the character after the space. */
static char
skip_space (Guard *guard)
{
  for (;; guard->at++) {
    char c = peek (guard);

    if (c == '\n' || (c == '\r' && (guard->at + 1 == guard->end || guard->at[1] != '\n')))
      guard->line++;
    else if (c != ' ' && c != '\t' && c != '\r')
      return c;
  }
}

static gboolean
refuse_unexpected (Guard *guard, const char *wanted)
{
  g_autofree char *word = NULL;
  const char *stop = guard->at;
  gunichar c;

  if (guard->at == guard->end)
    return refuse (guard, "the text ends where %s should follow. Was it cut short?", wanted);
  if (take (guard, "//") || take (guard, "/*") || take (guard, "#"))
    return refuse (guard, "JSON has no comments. Remove this one, or put it in a \"note\".");
  if (take (guard, "NaN") || take (guard, "Infinity") || take (guard, "-Infinity"))
    return refuse (guard,
                   "JSON has no such number. Write \"nan\", \"inf\" or \"-inf\", in quotes.");
  if (take (guard, "True") || take (guard, "False") || take (guard, "None"))
    return refuse (guard, "JSON spells Python's True, False and None as true, false and null.");
  if (take (guard, "'") || take (guard, "“") || take (guard, "”"))
    return refuse (guard, "text must stand in straight double quotes.");

  c = g_utf8_get_char (guard->at);
  if (!g_unichar_isgraph (c))
    return refuse (guard, "expected %s, but found the invisible character U+%04X.", wanted, c);
  while (stop < guard->end && stop < guard->at + 32 && g_ascii_isalnum (*stop))
    stop++;
  word = g_strndup (guard->at, MAX (stop, g_utf8_next_char (guard->at)) - guard->at);
  return refuse (guard, "expected %s, but found '%s'.", wanted, word);
}

static gboolean
scan_code_unit (Guard *guard, gunichar *unit)
{
  *unit = 0;
  for (int i = 0; i < 4; i++, guard->at++) {
    if (!g_ascii_isxdigit (peek (guard)))
      return refuse (guard, "\\u needs four hexadecimal digits. Write a backslash as \\\\.");
    *unit = *unit * 16 + g_ascii_xdigit_value (*guard->at);
  }
  return TRUE;
}

/* After the backslash. */
static gboolean
scan_escape (Guard *guard, gunichar *c)
{
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter = memchr (letters, peek (guard), sizeof letters - 1);
  gunichar low = 0;

  if (guard->at == guard->end)
    return refuse_unexpected (guard, "the rest of a string");
  if (letter) {
    guard->at++;
    *c = (guchar)meanings[letter - letters];
    return TRUE;
  }
  if (!take (guard, "u"))
    return refuse (guard, "a backslash in a string must be doubled, as in \"C:\\\\data\".");
  if (!scan_code_unit (guard, c))
    return FALSE;
  if (*c == 0)
    return refuse (guard, "a string cannot hold \\u0000.");
  if (*c < 0xd800 || *c > 0xdfff)
    return TRUE;
  if (*c < 0xdc00 && take (guard, "\\u") && !scan_code_unit (guard, &low))
    return FALSE;
  if (low < 0xdc00 || low > 0xdfff)
    return refuse (guard, "\\u%04x is only half of a character.", *c);
  *c = 0x10000 + ((*c - 0xd800) << 10) + (low - 0xdc00);
  return TRUE;
}

/* At the opening quote. Appends the string to @text, unless that is NULL. */
static gboolean
scan_string (Guard *guard, GString *text)
{
  guard->at++;
  for (;;) {
    const char *start = guard->at;
    gunichar escaped = 0;
    guchar c;

    while ((c = peek (guard)) >= ' ' && c != '"' && c != '\\')
      guard->at++;
    if (text)
      g_string_append_len (text, start, guard->at - start);
    if (guard->at == guard->end)
      return refuse_unexpected (guard, "the rest of a string");
    if (c == '\n' || c == '\r')
      return refuse (guard, "a string is not closed on its line. Write a line break as \\n.");
    if (c < ' ')
      return refuse (guard, "a string holds a control character. Write it as \\u%04x.", c);
    guard->at++;
    if (c == '"')
      return TRUE;
    if (!scan_escape (guard, &escaped))
      return FALSE;
    if (text)
      g_string_append_unichar (text, escaped);
  }
}

static gboolean
scan_digits (Guard *guard)
{
  if (!g_ascii_isdigit (peek (guard)))
    return refuse_unexpected (guard, "a digit");
  while (g_ascii_isdigit (peek (guard)))
    guard->at++;
  return TRUE;
}

static gboolean
scan_number (Guard *guard)
{
  const char *start = guard->at, *digits = start + take (guard, "-"), *point, *exponent;
  g_autofree char *excerpt = NULL;

  if (!scan_digits (guard))
    return FALSE;
  point = guard->at;
  if (*digits == '0' && point - digits > 1)
    return refuse (guard, "a number cannot start with a zero, which some programs read as octal.");
  if (take (guard, ".") && !scan_digits (guard))
    return FALSE;
  exponent = guard->at;
  if (take (guard, "e") || take (guard, "E")) {
    guard->at += peek (guard) == '+' || peek (guard) == '-';
    if (!scan_digits (guard))
      return FALSE;
  }
  if (point - digits < 19 && guard->at - exponent < 4)
    return TRUE;

  g_string_append_len (g_string_truncate (guard->token, 0), start, guard->at - start);
  if (guard->at == point
        ? g_ascii_string_to_signed (guard->token->str, 10, G_MININT64, G_MAXINT64, NULL, NULL)
        : isfinite (g_ascii_strtod (guard->token->str, NULL)))
    return TRUE;
  excerpt = fb_format_excerpt (guard->token->str);
  if (guard->at == point)
    return refuse (guard, "%s does not fit in 64 bits. If it is a real number, end it in .0.",
                   excerpt);
  return refuse (guard, "%s is too large for a number. Write \"inf\" for infinity.", excerpt);
}

/* After an entry: passes the comma or @closer, and says which it was. */
static gboolean
scan_separator (Guard *guard, char closer, gboolean *more)
{
  char c = skip_space (guard);
  guint line = guard->line;

  if (c != ',' && c != closer)
    return refuse_unexpected (guard, closer == ']' ? "a comma or ]" : "a comma or }");
  guard->at++;
  *more = c == ',';
  if (*more && skip_space (guard) == closer) {
    guard->line = line;
    return refuse (guard, "JSON allows no comma before a closing %c. Remove it.", closer);
  }
  return TRUE;
}

static gboolean
scan_array (Guard *guard, int depth, const FbJsonListing *listing)
{
  gboolean more = skip_space (guard) != ']';

  guard->at += !more;
  while (more) {
    GArray *lines = !listing ? NULL : guard->in_parts ? listing->part_lines : listing->lines;

    if (listing && guard->n_entries[guard->in_parts]++ == listing->max_entries) {
      g_autofree char *limit = fb_format_count (listing->max_entries);

      return refuse (guard, "there are more than %s %s%s%s, which is the limit.", limit,
                     listing->key, guard->in_parts ? " in the " : "",
                     guard->in_parts ? listing->parts : "");
    }
    if (lines)
      g_array_append_val (lines, guard->line);
    if (!scan_value (guard, depth + 1, NULL) || !scan_separator (guard, ']', &more))
      return FALSE;
  }
  return TRUE;
}

/* Notes the last key as one of the object whose keys lie from @start on and, past the first few, in
 * @many. FALSE if it has that key already. */
static gboolean
add_key (Guard *guard, gsize start, GHashTable **many)
{
  const GString *key = guard->token;
  int count = 0;

  for (gsize at = start; at < guard->keys->len; at += strlen (guard->keys->str + at) + 1, count++)
    if (strcmp (guard->keys->str + at, key->str) == 0)
      return FALSE;
  if (count < FEW_KEYS && key->len < 64) {
    g_string_append_len (guard->keys, key->str, (gssize)key->len + 1);
    return TRUE;
  }
  if (!*many)
    *many = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return g_hash_table_add (*many, g_strdup (key->str));
}

static gboolean
scan_object (Guard *guard, int depth)
{
  gboolean more = skip_space (guard) != '}';
  gsize start = guard->keys ? guard->keys->len : 0;
  g_autoptr (GHashTable) many = NULL;

  guard->at += !more;
  guard->n_objects++;
  while (more) {
    gboolean listed;

    if (peek (guard) != '"')
      return refuse_unexpected (guard, "a key in double quotes");
    if (!scan_string (guard, g_string_truncate (guard->token, 0)))
      return FALSE;
    guard->n_keys++;
    if (guard->keys && !add_key (guard, start, &many)) {
      g_autofree char *key = fb_format_excerpt (guard->token->str);

      return refuse (guard, "the key \"%s\" stands twice in one object. Remove one.", key);
    }
    if (skip_space (guard) != ':')
      return refuse_unexpected (guard, "a colon");
    guard->at++;
    if (depth == 0 && guard->listing)
      guard->in_parts = g_ascii_strcasecmp (guard->token->str, guard->listing->parts) == 0;
    listed = depth == (guard->in_parts ? 2 : 0) && guard->listing
             && g_ascii_strcasecmp (guard->token->str, guard->listing->key) == 0;
    if (!scan_value (guard, depth + 1, listed ? guard->listing : NULL)
        || !scan_separator (guard, '}', &more))
      return FALSE;
  }
  if (guard->keys)
    g_string_truncate (guard->keys, start);
  return TRUE;
}

static gboolean
scan_value (Guard *guard, int depth, const FbJsonListing *listing)
{
  char c = skip_space (guard);

  if (++guard->n_values > FB_JSON_MAX_VALUES)
    return refuse (guard, "there are more than 3 million JSON values, which is the limit. "
                          "Keep large tensors in files of their own.");
  if (c == '{' || c == '[') {
    if (depth == FB_JSON_MAX_DEPTH)
      return refuse (guard, "lists and objects are nested more than %d deep, which is the limit.",
                     FB_JSON_MAX_DEPTH);
    guard->at++;
    return c == '{' ? scan_object (guard, depth) : scan_array (guard, depth, listing);
  }
  if (c == '"')
    return scan_string (guard, NULL);
  if (g_ascii_isdigit (c) || (c == '-' && (guard->at + 1 == guard->end || guard->at[1] != 'I')))
    return scan_number (guard);
  return take (guard, "true") || take (guard, "false") || take (guard, "null")
         || refuse_unexpected (guard, "a value");
}

static gboolean
scan_text (Guard *guard)
{
  const char *invalid;

  if (take (guard, "\xff\xfe") || take (guard, "\xfe\xff"))
    return fb_fail (guard->error, FB_ERROR_INVALID, "this text is UTF-16. Save it as UTF-8.");
  if (!g_utf8_validate_len (guard->at, guard->end - guard->at, &invalid)) {
    if (memchr (invalid, '\0', guard->end - invalid))
      return fb_fail (guard->error, FB_ERROR_INVALID, "this is binary data, not JSON.");
    for (; guard->at < invalid; guard->at++)
      guard->line += *guard->at == '\n';
    return refuse (guard, "the byte 0x%02X is not UTF-8. Save the file as UTF-8.",
                   (guchar)*invalid);
  }
  skip_space (guard);
  if (guard->at == guard->end)
    return fb_fail (guard->error, FB_ERROR_INVALID, "it is empty.");
  if (!scan_value (guard, 0, NULL))
    return FALSE;
  skip_space (guard);
  return guard->at == guard->end || refuse_unexpected (guard, "the end of the text");
}

/* GLib ends the process when memory runs out, so ask for it beforehand, where that can fail. */
static gboolean
check_memory (const Guard *guard, gsize length)
{
  gsize needed = length + guard->n_values * BYTES_PER_VALUE + guard->n_keys * BYTES_PER_KEY
                 + guard->n_objects * BYTES_PER_OBJECT;
  void *trial = mmap (NULL, needed, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (trial != MAP_FAILED)
    return munmap (trial, needed) == 0;
  g_autofree char *amount = fb_format_bytes ((double)needed);
  return fb_fail (guard->error, FB_ERROR_NO_MEMORY,
                  "reading it takes about %s of memory, which is more than can be had.", amount);
}

gboolean
fb_json_guard (const char *text, gsize length, const FbJsonListing *listing, GError **error)
{
  g_autoptr (GString) token = g_string_new (NULL), keys = g_string_new (NULL);
  Guard guard = { text, text + length, .line = 1, .token = token, .error = error };

  /* A long text is first only counted, since comparing millions of keys would delay its refusal. */
  if (length > LONG_TEXT) {
    Guard count = guard;

    count.listing =
      listing ? &(FbJsonListing){ listing->key, listing->parts, listing->max_entries } : NULL;
    if (!scan_text (&count))
      return FALSE;
  }
  guard.listing = listing;
  guard.keys = keys;
  return scan_text (&guard) && (length < SHORT_TEXT || check_memory (&guard, length));
}
