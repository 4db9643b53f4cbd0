/* All JSON is read and written here. json-glib holds the values, but its parser has no limits and
 * misreads some text in silence, and its generator writes some doubles wrongly. */
#pragma once

#include <json-glib/json-glib.h>

#define FB_JSON_MAX_BYTES ((gsize)64 << 20)
#define FB_JSON_MAX_VALUES 3000000
#define FB_JSON_MAX_DEPTH 64

/* Reading. Strict JSON within the limits, in UTF-8, perhaps after a byte-order mark. A @length of
 * -1 means up to the NUL. An error starts "line 3: " where it has a place.
 */

JsonNode *fb_json_parse (const char *text, gssize length, GError **error);
JsonObject *fb_json_parse_object (const char *text, gssize length, GError **error);
/* An object whose member @key is a long list, as is that of each object under its member @parts. */
typedef struct {
  const char *key, *parts;
  guint max_entries;          /* of its own list, and of those of the parts together */
  GArray *lines, *part_lines; /* of guint: these get the line of each entry, unless NULL */
} FbJsonListing;
/* Refuses too many entries before any is built. */
JsonObject *fb_json_parse_listing (const char *text, gssize length, const FbJsonListing *listing,
                                   GError **error);
/* The contents of a file or pipe of at most FB_JSON_MAX_BYTES, followed by a NUL that @length does
 * not count. Errors here and in fb_json_load name the file. */
char *fb_json_read_file (const char *path, gsize *length, GError **error);
JsonObject *fb_json_load (const char *path, GError **error);

/* Writing. A double takes the shortest form that reads back equal and as a double ("2.0"), in any
 * locale; one that is not finite becomes "inf", "-inf" or "nan", in quotes. No newline at the end.
 */

typedef enum {
  FB_JSON_LINE,   /* {"a": 1, "b": [2, 3]} */
  FB_JSON_PRETTY, /* indented, with whatever fits on a line kept on one */
} FbJsonStyle;

char *fb_json_format (JsonNode *node, FbJsonStyle style);
char *fb_json_format_object (JsonObject *object, FbJsonStyle style);
void fb_json_append (GString *out, JsonNode *node);
/* Gives up, and is FALSE, soon after @out has grown longer than @limit. */
gboolean fb_json_append_within (GString *out, JsonNode *node, gsize limit);
void fb_json_append_string (GString *out, const char *text);
/* For a message: on one line, and cut short with an ellipsis if long. */
char *fb_json_excerpt (JsonNode *node);

/* Building. These make new nodes; those of objects and arrays take over the reference, and each
 * gives NULL for NULL.
 *
 *   JsonObject *o = fb_json_object ("ok", fb_json_bool (TRUE), "shape", fb_json_ints (shape, 2),
 * NULL);
 */

JsonNode *fb_json_string (const char *text);
JsonNode *fb_json_take_string (char *text);
JsonNode *fb_json_int (gint64 value);
JsonNode *fb_json_real (double value);
/* An integer if @value is whole, else a double. */
JsonNode *fb_json_number (double value);
JsonNode *fb_json_bool (gboolean value);
JsonNode *fb_json_null (void);
JsonNode *fb_json_ints (const gint64 *values, int count);
/* A @count of -1 means up to a NULL. */
JsonNode *fb_json_strings (const char *const *texts, int count);
JsonNode *fb_json_from_object (JsonObject *object);
JsonNode *fb_json_from_array (JsonArray *array);

/* Keys and nodes by turns, then NULL. Takes the nodes, and leaves out a key whose node is NULL. */
JsonObject *fb_json_object (const char *key, ...) G_GNUC_NULL_TERMINATED;
/* Takes @node. The key keeps its place, and NULL removes it. */
void fb_json_set (JsonObject *object, const char *key, JsonNode *node);
/* Takes @node, and appends it to the array under @key, which is made if need be. */
void fb_json_push (JsonObject *object, const char *key, JsonNode *node);
/* Sets each member of @from in @to. They share nested objects and arrays. */
void fb_json_merge (JsonObject *to, JsonObject *from);
/* A new object with the members of @object, or empty for NULL, shared in the same way. */
JsonObject *fb_json_copy (JsonObject *object);

/* Looking. These are safe on any input: a NULL object or node, a missing member or one of another
 * type gives the fallback, or NULL. Nothing is copied. An integer may be written 4096.0, and a real
 * may be an integer or "inf", "-inf" or "nan". */

/* The key of @object that is @name in any letter case, or else @name. */
const char *fb_json_find_key (JsonObject *object, const char *name);
JsonNode *fb_json_get (JsonObject *object, const char *key);
const char *fb_json_get_string (JsonObject *object, const char *key, const char *fallback);
gint64 fb_json_get_int (JsonObject *object, const char *key, gint64 fallback);
double fb_json_get_real (JsonObject *object, const char *key, double fallback);
gboolean fb_json_get_bool (JsonObject *object, const char *key, gboolean fallback);
JsonObject *fb_json_get_object (JsonObject *object, const char *key);
JsonArray *fb_json_get_array (JsonObject *object, const char *key);
/* How many were stored, or -1 unless the member is a list of at most @max integers. */
int fb_json_get_ints (JsonObject *object, const char *key, gint64 *values, int max);

const char *fb_json_as_string (JsonNode *node, const char *fallback);
gint64 fb_json_as_int (JsonNode *node, gint64 fallback);
double fb_json_as_real (JsonNode *node, double fallback);
gboolean fb_json_as_bool (JsonNode *node, gboolean fallback);
JsonObject *fb_json_as_object (JsonNode *node);
JsonArray *fb_json_as_array (JsonNode *node);
gboolean fb_json_is_number (JsonNode *node);

/* 0 for NULL; NULL past the end. */
guint fb_json_length (JsonArray *array);
JsonNode *fb_json_at (JsonArray *array, guint index);

/* Loops, in the order written, over a container that may be NULL. `break` and `continue` work.
 *
 *   FB_JSON_EACH (node, array) ...
 *   FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) ...   skips what is no object
 *   FB_JSON_EACH_MEMBER (key, node, object) ...
 */

typedef struct {
  JsonArray *array;
  guint index;
  JsonObject *object;
  JsonObjectIter members;
  const char *key;
  JsonNode *node;
} FbJsonLoop;

gboolean fb_json_loop_next (FbJsonLoop *loop);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments form declarations. */
#define FB_JSON_EACH(item, list)                                                                   \
  for (JsonNode * item, *item##_loop = (JsonNode *)&(FbJsonLoop){ .array = (list) };               \
       fb_json_loop_next ((FbJsonLoop *)item##_loop)                                               \
       && (item = ((FbJsonLoop *)item##_loop)->node);)
#define FB_JSON_EACH_OBJECT(item, list)                                                            \
  for (JsonObject * item, *item##_loop = (JsonObject *)&(FbJsonLoop){ .array = (list) };           \
       (item = fb_json_loop_next_object ((FbJsonLoop *)item##_loop));)
#define FB_JSON_EACH_MEMBER(name, item, container)                                                 \
  for (FbJsonLoop item##_loop = { .object = (container) }, *item##_once = &item##_loop;            \
       item##_once; item##_once = NULL)                                                            \
    for (const char *name G_GNUC_UNUSED = NULL; item##_once; item##_once = NULL)                   \
      for (JsonNode *item G_GNUC_UNUSED = NULL; fb_json_loop_next (&item##_loop)                   \
                                                && (name = item##_loop.key)                        \
                                                && (item = item##_loop.node);)
/* NOLINTEND(bugprone-macro-parentheses) */

JsonObject *fb_json_loop_next_object (FbJsonLoop *loop);
