#include "graph/private.h"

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

static JsonObject *rename_in_attrs (JsonObject *attrs, const FbAttr *declared, const char *from,
                                    const char *to);

/* Each of these gives NULL if nothing mentions @from. */
static JsonNode *
rename_in_value (JsonNode *value, const char *from, const char *to)
{
  g_autoptr (JsonArray) renamed = NULL;
  gboolean found = FALSE;

  if (!fb_json_as_array (value))
    return fb_json_take_string (fb_expr_rename (fb_json_as_string (value, ""), from, to));
  renamed = json_array_new ();
  FB_JSON_EACH (entry, fb_json_as_array (value)) {
    JsonNode *changed = rename_in_value (entry, from, to);

    found |= changed != NULL;
    json_array_add_element (renamed, changed ? changed : json_node_copy (entry));
  }
  return found ? fb_json_from_array (g_steal_pointer (&renamed)) : NULL;
}

static JsonNode *
rename_in_fill (JsonObject *fill, const char *from, const char *to)
{
  const char *kind = fb_json_get_string (fill, fb_json_find_key (fill, "kind"), "");

  for (const FbFillForm *form = fb_fill_forms; form->name; form++)
    if (g_ascii_strcasecmp (form->name, kind) == 0)
      return fb_json_from_object (rename_in_attrs (fill, form->keys, from, to));
  return NULL;
}

static JsonObject *
rename_in_attrs (JsonObject *attrs, const FbAttr *declared, const char *from, const char *to)
{
  JsonObject *renamed = NULL;

  FB_JSON_EACH_MEMBER (key, value, attrs) {
    const FbAttr *attr = fb_attr_find (declared, key);
    JsonNode *changed;

    if (!attr || attr->kind == FB_ATTR_CHOICE || attr->kind == FB_ATTR_DTYPE
        || attr->kind == FB_ATTR_TEXT || attr->kind == FB_ATTR_PATH)
      continue;
    changed = attr->kind == FB_ATTR_FILL ? rename_in_fill (fb_json_as_object (value), from, to)
                                         : rename_in_value (value, from, to);
    if (changed && !renamed)
      renamed = fb_json_copy (attrs);
    if (changed)
      fb_json_set (renamed, key, changed);
  }
  return renamed;
}

JsonObject *
fb_node_rename_dim (const FbNode *node, const char *from, const char *to)
{
  return node->op ? rename_in_attrs (node->attrs, node->op->attrs, from, to) : NULL;
}
