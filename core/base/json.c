#include "base/json.h"

#include <math.h>

JsonNode *
fb_json_string (const char *text)
{
  return text ? json_node_init_string (json_node_alloc (), text) : NULL;
}

JsonNode *
fb_json_take_string (char *text)
{
  JsonNode *node = fb_json_string (text);

  g_free (text);
  return node;
}

JsonNode *
fb_json_int (gint64 value)
{
  return json_node_init_int (json_node_alloc (), value);
}

JsonNode *
fb_json_real (double value)
{
  return json_node_init_double (json_node_alloc (), value);
}

/* Past 2^53 a double no longer says which integer was written. */
static gboolean
is_whole (double value)
{
  return fabs (value) <= 0x1p53 && value == floor (value);
}

JsonNode *
fb_json_number (double value)
{
  return is_whole (value) ? fb_json_int ((gint64)value) : fb_json_real (value);
}

JsonNode *
fb_json_bool (gboolean value)
{
  return json_node_init_boolean (json_node_alloc (), value != FALSE);
}

JsonNode *
fb_json_null (void)
{
  return json_node_new (JSON_NODE_NULL);
}

JsonNode *
fb_json_ints (const gint64 *values, int count)
{
  JsonArray *array = json_array_sized_new (count);

  for (int i = 0; i < count; i++)
    json_array_add_int_element (array, values[i]);
  return fb_json_from_array (array);
}

JsonNode *
fb_json_strings (const char *const *texts, int count)
{
  JsonArray *array = json_array_new ();

  for (int i = 0; count < 0 ? texts && texts[i] : i < count; i++)
    json_array_add_string_element (array, texts[i]);
  return fb_json_from_array (array);
}

JsonNode *
fb_json_from_object (JsonObject *object)
{
  JsonNode *node = object ? json_node_new (JSON_NODE_OBJECT) : NULL;

  if (node)
    json_node_take_object (node, object);
  return node;
}

JsonNode *
fb_json_from_array (JsonArray *array)
{
  JsonNode *node = array ? json_node_new (JSON_NODE_ARRAY) : NULL;

  if (node)
    json_node_take_array (node, array);
  return node;
}

JsonObject *
fb_json_object (const char *key, ...)
{
  JsonObject *object = json_object_new ();
  va_list args;

  va_start (args, key);
  for (; key; key = va_arg (args, const char *))
    fb_json_set (object, key, va_arg (args, JsonNode *));
  va_end (args);
  return object;
}

void
fb_json_set (JsonObject *object, const char *key, JsonNode *node)
{
  JsonNode *old = json_object_get_member (object, key);

  if (node && node == old)
    json_node_unref (node);
  else if (node)
    json_object_set_member (object, key, node);
  else if (old)
    json_object_remove_member (object, key);
}

void
fb_json_push (JsonObject *object, const char *key, JsonNode *node)
{
  if (!fb_json_get_array (object, key))
    json_object_set_array_member (object, key, json_array_new ());
  if (node)
    json_array_add_element (fb_json_get_array (object, key), node);
}

void
fb_json_merge (JsonObject *to, JsonObject *from)
{
  FB_JSON_EACH_MEMBER (key, node, from)
    fb_json_set (to, key, json_node_copy (node));
}

JsonObject *
fb_json_copy (JsonObject *object)
{
  JsonObject *copy = json_object_new ();

  fb_json_merge (copy, object);
  return copy;
}

static GType
scalar_type (JsonNode *node)
{
  return node && JSON_NODE_HOLDS_VALUE (node) ? json_node_get_value_type (node) : G_TYPE_INVALID;
}

gboolean
fb_json_is_number (JsonNode *node)
{
  GType type = scalar_type (node);

  return type == G_TYPE_INT64 || type == G_TYPE_DOUBLE;
}

const char *
fb_json_as_string (JsonNode *node, const char *fallback)
{
  const char *text = scalar_type (node) == G_TYPE_STRING ? json_node_get_string (node) : NULL;

  return text ? text : fallback;
}

gint64
fb_json_as_int (JsonNode *node, gint64 fallback)
{
  GType type = scalar_type (node);

  if (type == G_TYPE_INT64 || (type == G_TYPE_DOUBLE && is_whole (json_node_get_double (node))))
    return json_node_get_int (node);
  return fallback;
}

double
fb_json_as_real (JsonNode *node, double fallback)
{
  const char *text;

  if (fb_json_is_number (node))
    return json_node_get_double (node);
  text = fb_json_as_string (node, "");
  if (g_ascii_strcasecmp (text, "nan") == 0)
    return NAN;
  if (g_ascii_strcasecmp (text + (*text == '-' || *text == '+'), "inf") == 0)
    return *text == '-' ? -INFINITY : INFINITY;
  return fallback;
}

gboolean
fb_json_as_bool (JsonNode *node, gboolean fallback)
{
  return scalar_type (node) == G_TYPE_BOOLEAN ? json_node_get_boolean (node) : fallback;
}

JsonObject *
fb_json_as_object (JsonNode *node)
{
  return node && JSON_NODE_HOLDS_OBJECT (node) ? json_node_get_object (node) : NULL;
}

JsonArray *
fb_json_as_array (JsonNode *node)
{
  return node && JSON_NODE_HOLDS_ARRAY (node) ? json_node_get_array (node) : NULL;
}

JsonNode *
fb_json_get (JsonObject *object, const char *key)
{
  return object && key ? json_object_get_member (object, key) : NULL;
}

const char *
fb_json_find_key (JsonObject *object, const char *name)
{
  if (fb_json_get (object, name))
    return name;
  FB_JSON_EACH_MEMBER (key, value, object)
    if (g_ascii_strcasecmp (key, name) == 0)
      return key;
  return name;
}

const char *
fb_json_get_string (JsonObject *object, const char *key, const char *fallback)
{
  return fb_json_as_string (fb_json_get (object, key), fallback);
}

gint64
fb_json_get_int (JsonObject *object, const char *key, gint64 fallback)
{
  return fb_json_as_int (fb_json_get (object, key), fallback);
}

double
fb_json_get_real (JsonObject *object, const char *key, double fallback)
{
  return fb_json_as_real (fb_json_get (object, key), fallback);
}

gboolean
fb_json_get_bool (JsonObject *object, const char *key, gboolean fallback)
{
  return fb_json_as_bool (fb_json_get (object, key), fallback);
}

JsonObject *
fb_json_get_object (JsonObject *object, const char *key)
{
  return fb_json_as_object (fb_json_get (object, key));
}

JsonArray *
fb_json_get_array (JsonObject *object, const char *key)
{
  return fb_json_as_array (fb_json_get (object, key));
}

int
fb_json_get_ints (JsonObject *object, const char *key, gint64 *values, int max)
{
  JsonArray *array = fb_json_get_array (object, key);
  int count = 0;

  FB_JSON_EACH (node, array) {
    if (count == max || fb_json_as_int (node, 0) != fb_json_as_int (node, 1))
      return -1;
    values[count++] = fb_json_as_int (node, 0);
  }
  return array ? count : -1;
}

guint
fb_json_length (JsonArray *array)
{
  return array ? json_array_get_length (array) : 0;
}

JsonNode *
fb_json_at (JsonArray *array, guint index)
{
  return index < fb_json_length (array) ? json_array_get_element (array, index) : NULL;
}

gboolean
fb_json_loop_next (FbJsonLoop *loop)
{
  if (!loop->object)
    return (loop->node = fb_json_at (loop->array, loop->index++)) != NULL;
  if (loop->index++ == 0)
    json_object_iter_init_ordered (&loop->members, loop->object);
  return json_object_iter_next_ordered (&loop->members, &loop->key, &loop->node);
}

JsonObject *
fb_json_loop_next_object (FbJsonLoop *loop)
{
  while (fb_json_loop_next (loop))
    if (JSON_NODE_HOLDS_OBJECT (loop->node))
      return json_node_get_object (loop->node);
  return NULL;
}
