/* Reads attributes by their declared kinds. */
#include "base/error.h"
#include "base/text.h"
#include "ops/call.h"
#include "ops/names.h"

/* Any size will do, as it has a slider. */
#define NEW_DIMENSION 64

typedef struct {
  const FbDims *dims;
  GPtrArray *names;
} Unknown;

static const char *
note_if_unknown (const char *name, gpointer data)
{
  Unknown *unknown = data;

  /* A dimension that is written, but has an error, suggests itself. */
  if (!fb_dims_get (unknown->dims, name, &(FbFraction){ 0 }) && fb_dims_check_name (name, NULL)
      && g_strcmp0 (fb_dims_suggest (unknown->dims, name), name) != 0
      && !g_ptr_array_find_with_equal_func (unknown->names, name, g_str_equal, NULL))
    g_ptr_array_add (unknown->names, g_strdup (name));
  return NULL;
}

static void
find_unknown (JsonNode *json, Unknown *unknown)
{
  g_free (fb_expr_substitute (fb_json_as_string (json, ""), note_if_unknown, unknown));
  FB_JSON_EACH (entry, fb_json_as_array (json))
    find_unknown (entry, unknown);
}

static void
offer_dimensions (FbCall *call, const char *attr)
{
  JsonObject *attrs = call->node->attrs;
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *list = NULL;

  find_unknown (fb_json_get (attrs, fb_json_find_key (attrs, attr)),
                &(Unknown){ call->node->dims, names });
  list = fb_format_list ((const char **)names->pdata, (int)names->len, "and");
  FB_EACH (char, name, names)
    fb_offer_dimension (call,
                        fb_say (call, "Add the dimension%s %s", names->len > 1 ? "s" : "", list),
                        name, NEW_DIMENSION);
}

gboolean
fb_refuse_value (FbCall *call, const char *attr, const GError *error)
{
  gboolean closed = strchr (".?", error->message[strlen (error->message) - 1]) != NULL;

  fb_refuse_attr (call, attr, NULL, "%s: %s%s", attr, error->message, closed ? "" : ".");
  offer_dimensions (call, attr);
  return FALSE;
}

typedef struct {
  FbCall *call;
  const FbAttr *attr;
  const char *within;
} Reading;

static gboolean
mismatch (const Reading *r, JsonNode *json, const char *wanted, const char *fix)
{
  g_autofree char *found = fb_json_excerpt (json);

  return fb_refuse_attr (r->call, r->within ? r->within : r->attr->name, fix,
                         "%s%s is %s, but must be %s.", r->within ? "the fill's " : "",
                         r->attr->name, found, wanted);
}

static gboolean
read_choice (const Reading *r, JsonNode *json, FbArg *arg)
{
  const char *text = fb_json_as_string (json, ""), *const *choices = r->attr->choices;
  const char *dtypes[FB_N_DTYPES + 1] = { NULL };
  FbDtype dtype;

  if (r->attr->kind == FB_ATTR_DTYPE) {
    if (fb_dtype_parse (text, &dtype)) {
      arg->whole = dtype;
      return TRUE;
    }
    for (int i = 0; i < FB_N_DTYPES; i++)
      dtypes[i] = fb_dtype_name (i);
    choices = dtypes;
  }
  for (arg->whole = 0; choices[arg->whole]; arg->whole++)
    if (g_ascii_strcasecmp (text, choices[arg->whole]) == 0)
      return TRUE;

  g_autofree char *list = fb_format_list (choices, -1, "or");
  const char *nearest = fb_name_suggest (text, choices, -1);
  if (!nearest)
    return mismatch (r, json, list, "Choose one of them.");
  return mismatch (r, json, list, fb_say (r->call, "Did you mean %s?", nearest))
         || fb_offer_attr (r->call, r->attr->name, fb_json_string (nearest));
}

/* Keeps every later sum and product of such numbers within 128 bits, and most within 64. */
static gboolean
read_bounded (const Reading *r, JsonNode *json, gboolean whole, FbFraction *value, GError **error)
{
  const FbDims *dims = r->call->node->dims;

  *value = (FbFraction){ 0, 1 };
  if (whole ? !fb_expr_read_whole (json, dims, &value->num, error)
            : !fb_expr_read_fraction (json, dims, value, error))
    return FALSE;
  gint64 size = fb_fraction_floor (*value);
  if (size > FB_MAX_ELEMENTS || size < -FB_MAX_ELEMENTS)
    return fb_fail (error, FB_ERROR_INVALID, "%" PRId64 " is past the limit of 2^40", size);
  return TRUE;
}

static gboolean
read_numbers (const Reading *r, JsonNode *json, FbArg *arg, GError **error)
{
  FbAttrKind kind = r->attr->kind;
  JsonArray *list = fb_json_as_array (json);

  if (kind == FB_ATTR_REAL)
    return fb_expr_read_real (json, r->call->node->dims, &arg->real, error);
  if (kind == FB_ATTR_WHOLE && r->within) /* a seed, which may be any size */
    return fb_expr_read_whole (json, r->call->node->dims, &arg->whole, error);
  if (!list || kind == FB_ATTR_WHOLE || kind == FB_ATTR_AXIS) {
    arg->count = 1;
    if (!read_bounded (r, json, kind != FB_ATTR_FRACTIONS, arg->list, error))
      return FALSE;
    arg->whole = arg->list[0].num;
    return TRUE;
  }
  if (fb_json_length (list) > FB_MAX_RANK)
    return fb_fail (error, FB_ERROR_INVALID, "it has %u entries, but a tensor has at most %d axes",
                    fb_json_length (list), FB_MAX_RANK);
  FB_JSON_EACH (entry, list)
    if (!read_bounded (r, entry, kind == FB_ATTR_WHOLES, &arg->list[arg->count++], error))
      return FALSE;
  return TRUE;
}

static gboolean
read_value (const Reading *r, JsonNode *json, FbArg *arg)
{
  g_autoptr (GError) error = NULL;

  switch (r->attr->kind) {
  case FB_ATTR_FLAG:
    arg->whole = fb_json_as_bool (json, FALSE);
    return json_node_get_value_type (json) == G_TYPE_BOOLEAN
           || mismatch (r, json, "true or false", "Write it without quotes.");
  case FB_ATTR_CHOICE:
  case FB_ATTR_DTYPE:
    return read_choice (r, json, arg);
  case FB_ATTR_TEXT:
  case FB_ATTR_PATH:
    arg->text = fb_json_as_string (json, NULL);
    return arg->text || mismatch (r, json, "text", "Put it in quotes.");
  case FB_ATTR_SLICES:
    return JSON_NODE_HOLDS_ARRAY (json)
           || mismatch (r, json, "a list with an entry for each leading axis",
                        "For example: [null, [0, 8]].");
  case FB_ATTR_FILL:
    return JSON_NODE_HOLDS_OBJECT (json)
           || mismatch (r, json, "an object", "For example: {\"kind\": \"normal\"}.");
  case FB_ATTR_DIMS:
    return JSON_NODE_HOLDS_OBJECT (json)
           || mismatch (r, json, "an object", "For example: {\"F\": \"4*D\"}.");
  case FB_ATTR_PORTS:
    return JSON_NODE_HOLDS_OBJECT (json)
           || mismatch (r, json, "an object", "For example: {\"x\": \"y\"}.");
  case FB_ATTR_VALUES:
    return TRUE;
  default:
    if (read_numbers (r, json, arg, &error))
      return TRUE;
    if (r->within)
      g_prefix_error (&error, "%s: ", r->attr->name);
    return fb_refuse_value (r->call, r->within ? r->within : r->attr->name, error);
  }
}

/* Defaults are plain enough to read without a parser, which would slow inference severalfold. */
static void
read_fallback (const FbAttr *attr, FbArg *arg)
{
  const char *text = attr->fallback;
  gboolean quoted = text[0] == '"';
  char word[32];
  FbDtype dtype;

  g_strlcpy (word, text + quoted, MIN (sizeof word, strlen (text) + 1 - 2 * quoted));
  if (attr->kind == FB_ATTR_FLAG)
    arg->whole = g_str_equal (word, "true");
  else if (attr->kind == FB_ATTR_DTYPE && fb_dtype_parse (word, &dtype))
    arg->whole = dtype;
  else if (attr->kind == FB_ATTR_CHOICE)
    while (!g_str_equal (attr->choices[arg->whole], word))
      arg->whole++;
  else if (attr->kind == FB_ATTR_REAL)
    arg->real = g_ascii_strtod (word, NULL);
  else {
    arg->whole = g_ascii_strtoll (word, NULL, 10);
    arg->list[arg->count++] = (FbFraction){ arg->whole, 1 };
  }
}

static gboolean
refuse_unknown (FbCall *call, const FbAttr *attrs, const char *name, JsonNode *value,
                const char *owner, const char *within)
{
  const char *names[FB_MAX_ATTRS];
  int count = 0;

  for (; attrs[count].name; count++)
    names[count] = attrs[count].name;
  g_autofree char *shown = fb_format_excerpt (name);
  g_autofree char *list = fb_format_list (names, count, "and");
  const char *similar = fb_name_suggest (name, names, count);
  const char *fix = similar ? fb_say (call, "Did you mean %s?", similar)
                    : count ? fb_say (call, "It has %s%s.", count == 1 ? "only " : "", list)
                            : "Remove it.";

  fb_refuse_attr (call, within ? within : name, fix, "%s has no %s \"%s\".", owner,
                  within ? "key" : "attribute", shown);
  if (within)
    return FALSE;
  if (similar)
    fb_diagnostic_offer_rename (call->problem, fb_say (call, "Rename to %s", similar), name,
                                similar, value);
  fb_diagnostic_offer_attr (call->problem, fb_say (call, "Remove %s", shown), name, NULL);
  return FALSE;
}

static gboolean
refuse_missing (const Reading *r, const char *owner)
{
  FbCall *call = r->call;
  const char *starter = r->within ? NULL : call->node->op->starter;
  g_autoptr (JsonObject) usual = starter ? fb_json_parse_object (starter, -1, NULL) : NULL;
  JsonNode *value = fb_json_get (usual, r->attr->name);
  const char *fix = "Add it.";

  if (value)
    fix = fb_say (call, "Set it, for instance to %s.", fb_keep (call, fb_json_excerpt (value)));
  if (r->attr->choices)
    fix = fb_say (call, "Choose %s.", fb_keep (call, fb_format_list (r->attr->choices, -1, "or")));
  fb_refuse_attr (call, r->within ? r->within : r->attr->name, fix, "%s needs the %s %s.", owner,
                  r->within ? "key" : "attribute", r->attr->name);
  return value && fb_offer_attr (call, r->attr->name, json_node_copy (value));
}

gboolean
fb_args_read (FbCall *call, const FbAttr *attrs, JsonObject *object, const char *owner,
              const char *within, FbArg *args)
{
  FB_JSON_EACH_MEMBER (name, json, object) {
    if (within && g_ascii_strcasecmp (name, "kind") == 0)
      continue;
    const Reading reading = { call, fb_attr_find (attrs, name), within };
    if (!reading.attr)
      return refuse_unknown (call, attrs, name, json, owner, within);
    if (JSON_NODE_HOLDS_NULL (json))
      continue;

    FbArg *arg = &args[reading.attr - attrs];
    if (arg->written)
      return fb_refuse_attr (call, within ? within : name, "Remove one.",
                             "%s is written twice, in different letter case.", reading.attr->name);
    *arg = (FbArg){ .written = TRUE, .json = json };
    if (!read_value (&reading, json, arg))
      return FALSE;
  }

  for (int i = 0; attrs[i].name; i++)
    if (!args[i].written && attrs[i].required)
      return refuse_missing (&(Reading){ call, &attrs[i], within }, owner);
    else if (!args[i].written && attrs[i].fallback)
      read_fallback (&attrs[i], &args[i]);
  return TRUE;
}
