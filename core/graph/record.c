#include "base/file.h"
#include "graph/private.h"

#include <string.h>

gboolean
fb_json_same (JsonNode *a, JsonNode *b)
{
  g_autofree char *x = NULL, *y = NULL;

  if (!a || !b)
    return a == b;
  if (fb_json_as_string (a, NULL))
    return g_strcmp0 (fb_json_as_string (a, NULL), fb_json_as_string (b, NULL)) == 0;
  /* json_node_equal takes 1 for 1.0, which a constant does not. */
  x = fb_json_format (a, FB_JSON_LINE);
  y = fb_json_format (b, FB_JSON_LINE);
  return g_str_equal (x, y);
}

JsonObject *
fb_record_with (JsonObject *object, const char *key, JsonNode *value)
{
  JsonObject *copy = fb_json_copy (object);

  fb_json_set (copy, key, value);
  return copy;
}

JsonObject *
fb_record_with_entry (JsonObject *object, const char *section, const char *key, JsonNode *value)
{
  JsonObject *entries = fb_record_with (fb_json_get_object (object, section), key, value);

  if (json_object_get_size (entries) == 0)
    g_clear_pointer (&entries, json_object_unref);
  return fb_record_with (object, section, fb_json_from_object (entries));
}

const char *
fb_record_get_path (JsonObject *record)
{
  JsonObject *attrs = fb_json_get_object (record, "attrs");
  JsonObject *fill = fb_json_get_object (attrs, fb_json_find_key (attrs, "fill"));

  return fb_json_get_string (fill, fb_json_find_key (fill, "path"), NULL);
}

JsonObject *
fb_record_with_path (JsonObject *record, JsonNode *value)
{
  JsonObject *attrs = fb_json_get_object (record, "attrs");
  const char *key = fb_json_find_key (attrs, "fill");
  JsonObject *fill = fb_json_get_object (attrs, key);

  fill = fb_record_with (fill, fb_json_find_key (fill, "path"), value);
  return fb_record_with_entry (record, "attrs", key, fb_json_from_object (fill));
}

/* NULL if @path stays as it is. */
static JsonNode *
rebase_path (const char *path, const char *from, const char *to)
{
  g_autofree char *absolute = NULL;

  if (!path || !*path || g_path_is_absolute (path) || g_strcmp0 (from, to) == 0)
    return NULL;
  absolute = g_canonicalize_filename (path, from);
  return to ? fb_json_take_string (fb_path_relative (absolute, to)) : fb_json_string (absolute);
}

JsonObject *
fb_record_rebase (JsonObject *record, const char *from, const char *to)
{
  JsonNode *path =
    g_strcmp0 (from, to) == 0 ? NULL : rebase_path (fb_record_get_path (record), from, to);

  return path ? fb_record_with_path (record, path) : json_object_ref (record);
}

JsonObject *
fb_header_rebase (JsonObject *header, const char *from, const char *to)
{
  JsonObject *fills = fb_json_get_object (header, "fills"), *moved = NULL;

  FB_JSON_EACH_MEMBER (name, value, fills) {
    JsonObject *fill = fb_json_as_object (value);
    const char *key = fb_json_find_key (fill, "path");
    JsonNode *path = rebase_path (fb_json_get_string (fill, key, NULL), from, to);

    if (path && !moved)
      moved = fb_json_copy (fills);
    if (path)
      fb_json_set (moved, name, fb_json_from_object (fb_record_with (fill, key, path)));
  }
  return moved ? fb_record_with (header, "fills", fb_json_from_object (moved))
               : json_object_ref (header);
}

/* A value that is a whole number in quotes would be a float, so only others lose their quotes. */
static JsonNode *
map_text (const char *text, FbAttrKind kind, ExprMap map, gpointer data)
{
  g_autofree char *mapped = text ? map (text, data) : NULL;
  gint64 whole;

  if (mapped && kind != FB_ATTR_VALUES
      && g_ascii_string_to_signed (mapped, 10, G_MININT64, G_MAXINT64, &whole, NULL))
    return fb_json_int (whole);
  return fb_json_string (mapped);
}

static JsonNode *
map_value (JsonNode *value, FbAttrKind kind, ExprMap map, gpointer data)
{
  g_autoptr (JsonArray) mapped = NULL;
  gboolean found = FALSE;

  if (!fb_json_as_array (value))
    return map_text (fb_json_as_string (value, NULL), kind, map, data);
  mapped = json_array_new ();
  FB_JSON_EACH (entry, fb_json_as_array (value)) {
    JsonNode *changed = map_value (entry, kind, map, data);

    found |= changed != NULL;
    json_array_add_element (mapped, changed ? changed : json_node_copy (entry));
  }
  return found ? fb_json_from_array (g_steal_pointer (&mapped)) : NULL;
}

static JsonObject *
map_fill (JsonObject *fill, ExprMap map, gpointer data)
{
  const char *kind = fb_json_get_string (fill, fb_json_find_key (fill, "kind"), "");

  for (const FbFillForm *form = fb_fill_forms; form->name; form++)
    if (g_ascii_strcasecmp (form->name, kind) == 0)
      return fb_attrs_map (fill, form->keys, map, data);
  return NULL;
}

static JsonNode *
map_attr (JsonNode *value, FbAttrKind kind, ExprMap map, gpointer data)
{
  switch (kind) {
  case FB_ATTR_CHOICE:
  case FB_ATTR_DTYPE:
  case FB_ATTR_TEXT:
  case FB_ATTR_PATH:
  case FB_ATTR_PORTS:
    return NULL;
  case FB_ATTR_FILL:
    return fb_json_from_object (map_fill (fb_json_as_object (value), map, data));
  case FB_ATTR_DIMS:
    return fb_json_from_object (fb_dims_map (fb_json_as_object (value), map, data));
  default:
    return map_value (value, kind, map, data);
  }
}

/* Sets a @changed member in @copy, which is made of @object at the first. */
static void
note_change (JsonObject **copy, JsonObject *object, const char *key, JsonNode *changed)
{
  if (changed && !*copy)
    *copy = fb_json_copy (object);
  if (changed)
    fb_json_set (*copy, key, changed);
}

JsonObject *
fb_attrs_map (JsonObject *attrs, const FbAttr *declared, ExprMap map, gpointer data)
{
  JsonObject *mapped = NULL;

  FB_JSON_EACH_MEMBER (key, value, attrs) {
    const FbAttr *attr = fb_attr_find (declared, key);

    note_change (&mapped, attrs, key, attr ? map_attr (value, attr->kind, map, data) : NULL);
  }
  return mapped;
}

JsonObject *
fb_dims_map (JsonObject *dims, ExprMap map, gpointer data)
{
  JsonObject *mapped = NULL;

  FB_JSON_EACH_MEMBER (name, value, dims)
    note_change (&mapped, dims, name, map_value (value, FB_ATTR_FRACTIONS, map, data));
  return mapped;
}

static char *
rename_in_text (const char *text, gpointer data)
{
  const char *const *names = data;

  return fb_expr_rename (text, names[0], names[1]);
}

JsonObject *
fb_node_rename_dim (const FbNode *node, const char *from, const char *to)
{
  const char *names[] = { from, to };

  return node->op ? fb_attrs_map (node->attrs, node->op->attrs, rename_in_text, names) : NULL;
}

JsonObject *
fb_dims_rename (JsonObject *dims, const char *from, const char *to)
{
  const char *names[] = { from, to };

  return fb_dims_map (dims, rename_in_text, names);
}

gboolean
fb_node_mentions (const FbNode *node, const char *name)
{
  const char *signature = NODE (node)->signature;
  g_autoptr (JsonObject) renamed =
    !signature || strstr (signature, name) ? fb_node_rename_dim (node, name, name) : NULL;

  return renamed != NULL;
}

gboolean
fb_dims_mention (JsonObject *dims, const char *name)
{
  g_autoptr (JsonObject) renamed = fb_dims_rename (dims, name, name);

  return renamed != NULL;
}
