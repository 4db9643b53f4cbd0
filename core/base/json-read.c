#include "base/error.h"
#include "base/json-guard.h"
#include "base/json.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TOO_LARGE "it is larger than 64 MiB, which is the limit."

static JsonNode *
parse (const char *text, gssize length, const FbJsonListing *listing, GError **error)
{
  g_autoptr (JsonParser) parser = NULL;
  g_autoptr (GError) refusal = NULL;
  gsize size = length < 0 ? strlen (text) : (gsize)length;

  if (size > FB_JSON_MAX_BYTES) {
    fb_fail (error, FB_ERROR_INVALID, TOO_LARGE);
    return NULL;
  }
  if (size >= 3 && memcmp (text, BYTE_ORDER_MARK, 3) == 0) {
    text += 3;
    size -= 3;
  }
  if (!fb_json_guard (size ? text : "", size, listing, error))
    return NULL;

  parser = json_parser_new ();
  if (!json_parser_load_from_data (parser, text, (gssize)size, &refusal)) {
    fb_fail (error, FB_ERROR_INVALID, "%s", refusal->message);
    return NULL;
  }
  return json_node_ref (json_parser_get_root (parser));
}

static JsonObject *
parse_object (const char *text, gssize length, const FbJsonListing *listing, GError **error)
{
  g_autoptr (JsonNode) root = parse (text, length, listing, error);

  if (root && JSON_NODE_HOLDS_OBJECT (root))
    return json_node_dup_object (root);
  if (root)
    fb_fail (error, FB_ERROR_INVALID, "it holds %s, where an object in { } is wanted.",
             JSON_NODE_HOLDS_ARRAY (root) ? "a list" : "a single value");
  return NULL;
}

JsonNode *
fb_json_parse (const char *text, gssize length, GError **error)
{
  return parse (text, length, NULL, error);
}

JsonObject *
fb_json_parse_object (const char *text, gssize length, GError **error)
{
  return parse_object (text, length, NULL, error);
}

JsonObject *
fb_json_parse_listing (const char *text, gssize length, const FbJsonListing *listing,
                       GError **error)
{
  return parse_object (text, length, listing, error);
}

char *
fb_json_read_file (const char *path, gsize *length, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);
  FILE *file = fopen (path, "rbe");
  int failure = file ? 0 : errno;

  /* In pieces, since a pipe or a device has no size to ask for and may have no end. */
  if (file) {
    char piece[1 << 16];
    gsize got;

    while (text->len <= FB_JSON_MAX_BYTES && (got = fread (piece, 1, sizeof piece, file)) > 0)
      g_string_append_len (text, piece, (gssize)got);
    failure = ferror (file) ? errno : 0;
    fclose (file);
  }
  if (failure || text->len > FB_JSON_MAX_BYTES) {
    g_autofree char *name = g_filename_display_name (path);

    fb_fail (error, FB_ERROR_INVALID, "%s: %s", name, failure ? g_strerror (failure) : TOO_LARGE);
    return NULL;
  }
  if (length)
    *length = text->len;
  return g_string_free (g_steal_pointer (&text), FALSE);
}

JsonObject *
fb_json_load (const char *path, GError **error)
{
  gsize length;
  g_autofree char *text = fb_json_read_file (path, &length, error);
  g_autofree char *name = g_filename_display_name (path);
  JsonObject *object = text ? fb_json_parse_object (text, (gssize)length, error) : NULL;

  if (text && !object)
    g_prefix_error (error, "%s: ", name);
  return object;
}
