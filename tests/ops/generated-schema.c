#include "generated.h"
#include "support/support.h"

/* All that does not come from the declarations. */
static const char frame[] =
  "{'$schema': 'http://json-schema.org/draft-07/schema#',"
  " 'title': 'Fuseboard graph',"
  " '$comment': 'Made from the declarations in core/ops by ./dev docs. It has the usual spellings; "
  "Fuseboard reads more.',"
  " 'type': 'object', 'required': ['fuseboard', 'nodes'],"
  " 'properties': {"
  "  '$schema': {'type': 'string'},"
  "  'fuseboard': {'const': 1},"
  "  'title': {'type': 'string'},"
  "  'note': {'type': 'string'},"
  "  'dims': {'$ref': '#/definitions/dims'},"
  "  'seed': {'$ref': '#/definitions/whole'},"
  "  'tf32': {'type': 'boolean', 'default': true},"
  "  'blocks': {'type': 'object', 'additionalProperties': {'$ref': '#/definitions/block'}},"
  "  'nodes': {'$ref': '#/definitions/nodes'},"
  "  'fills': {'type': 'object', 'additionalProperties': {'$ref': '#/definitions/fill'}},"
  "  'frames': {'$ref': '#/definitions/boxes'},"
  "  'notes': {'$ref': '#/definitions/boxes'},"
  "  'pins': {'type': 'object', 'additionalProperties': {'type': 'object', 'required': ['engine', "
  "'device']}}},"
  " 'definitions': {"
  "  'whole': {'type': ['integer', 'string']},"
  "  'number': {'type': ['number', 'string']},"
  "  'wholes': {'type': ['integer', 'string', 'array'], 'items': {'$ref': '#/definitions/whole'}, "
  "'maxItems': 8},"
  "  'fractions': {'type': ['number', 'string', 'array'], 'items': {'$ref': "
  "'#/definitions/number'}, 'maxItems': 8},"
  "  'slices': {'type': 'array', 'maxItems': 9, 'items': {'type': ['array', 'null', 'string'], "
  "'pattern': '^[.]{3}$', 'minItems': "
  "2, 'maxItems': 3,"
  "   'items': {'type': ['integer', 'string', 'null']}}},"
  "  'values': {'type': ['number', 'string', 'boolean', 'array'], 'items': {'$ref': "
  "'#/definitions/values'}},"
  "  'dims': {'type': 'object', 'additionalProperties': {'$ref': '#/definitions/number'}},"
  "  'ports': {'type': 'object', 'additionalProperties': {'type': 'string'}},"
  "  'nodes': {'type': 'array', 'maxItems': 100000, 'items': {'$ref': '#/definitions/node'}},"
  "  'block': {'type': 'object', 'required': ['nodes'], 'properties': {"
  "   'title': {'type': 'string'},"
  "   'note': {'type': 'string'},"
  "   'dims': {'$ref': '#/definitions/dims'},"
  "   'nodes': {'$ref': '#/definitions/nodes'},"
  "   'frames': {'$ref': '#/definitions/boxes'},"
  "   'notes': {'$ref': '#/definitions/boxes'}}},"
  "  'flag': {'type': 'boolean'},"
  "  'text': {'type': 'string'},"
  "  'dtype': {},"
  "  'pair': {'type': 'array', 'items': {'type': 'number'}, 'minItems': 2, 'maxItems': 2},"
  "  'boxes': {'type': 'array', 'items': {'type': 'object', 'properties': {"
  "   'position': {'$ref': '#/definitions/pair'}, 'size': {'$ref': '#/definitions/pair'}}}},"
  "  'fill': {'type': 'object', 'required': ['kind'], 'properties': {'kind': {}}},"
  "  'node': {'type': 'object', 'required': ['id', 'op'], 'properties': {"
  "   'id': {'type': 'string', 'pattern': '^[^.:/ ][^:/ ]*$'},"
  "   'op': {},"
  "   'label': {'type': 'string'},"
  "   'note': {'type': 'string'},"
  "   'inputs': {'type': 'object', 'additionalProperties': {'type': 'string'}},"
  "   'attrs': {'type': 'object'},"
  "   'bypass': {'type': 'boolean'},"
  "   'position': {'$ref': '#/definitions/pair'}}}}}";

static const char *const kind_definitions[] = {
  [FB_ATTR_FLAG] = "flag",     [FB_ATTR_WHOLE] = "whole",         [FB_ATTR_AXIS] = "whole",
  [FB_ATTR_REAL] = "number",   [FB_ATTR_DTYPE] = "dtype",         [FB_ATTR_WHOLES] = "wholes",
  [FB_ATTR_SLICES] = "slices", [FB_ATTR_FRACTIONS] = "fractions", [FB_ATTR_VALUES] = "values",
  [FB_ATTR_TEXT] = "text",     [FB_ATTR_PATH] = "text",           [FB_ATTR_FILL] = "fill",
  [FB_ATTR_DIMS] = "dims",     [FB_ATTR_PORTS] = "ports",
};

static JsonObject *
child (JsonObject *parent, const char *key)
{
  if (!fb_json_get (parent, key))
    fb_json_set (parent, key, fb_json_from_object (json_object_new ()));
  return fb_json_get_object (parent, key);
}

static void
add_attrs (JsonObject *schema, const FbAttr *attrs)
{
  for (const FbAttr *attr = attrs; attr->name; attr++) {
    JsonObject *property = child (child (schema, "properties"), attr->name);

    fb_json_set (property, "description", fb_json_string (attr->help));
    if (attr->choices)
      fb_json_set (property, "enum", fb_json_strings (attr->choices, -1));
    else
      fb_json_push (property, "allOf",
                    fb_test_json ("{'$ref': '#/definitions/%s'}", kind_definitions[attr->kind]));
    if (attr->fallback)
      fb_json_set (property, "default", fb_test_json ("%s", attr->fallback));
    if (attr->required)
      fb_json_push (schema, "required", fb_json_string (attr->name));
  }
  fb_json_set (schema, "additionalProperties", fb_json_bool (FALSE));
}

static void
add_ports (JsonObject *schema, const FbPort *ports)
{
  for (const FbPort *port = ports; port->name; port++) {
    g_autofree char *pattern = g_strdup_printf ("^%s(0|[1-9][0-9]*)$", port->name);
    JsonObject *property = port->variadic ? child (child (schema, "patternProperties"), pattern)
                                          : child (child (schema, "properties"), port->name);

    fb_json_set (property, "description", fb_json_string (port->help));
  }
  fb_json_set (schema, "additionalProperties", fb_json_bool (FALSE));
}

/* Lets @key of @schema be @name, and returns the rule for that case, which is @rule unless NULL. */
static JsonObject *
add_case (JsonObject *schema, const char *key, const char *name, const char *help, JsonObject *rule)
{
  fb_json_push (child (child (schema, "properties"), key), "anyOf",
                fb_json_from_object (fb_json_object ("const", fb_json_string (name), "description",
                                                     fb_json_string (help), NULL)));
  if (!rule) {
    rule = fb_test_object ("{'if': {'required': ['%s']}}", key);
    fb_json_push (schema, "allOf", fb_json_from_object (rule));
  }
  fb_json_push (child (child (child (rule, "if"), "properties"), key), "enum",
                fb_json_string (name));
  return rule;
}

static void
add_ops (JsonObject *node)
{
  g_autoptr (GPtrArray) rules = g_ptr_array_new ();

  for (const FbOp *const *op = fb_ops; *op; op++) {
    JsonObject *shared = NULL;

    for (guint i = 0; i < rules->len; i++)
      if (fb_ops_are_alike (*op, fb_ops[i]))
        shared = rules->pdata[i];

    JsonObject *rule = add_case (node, "op", (*op)->name, (*op)->summary, shared);
    g_ptr_array_add (rules, rule);
    if (shared)
      continue;

    JsonObject *then = child (rule, "then"), *parts = child (then, "properties");
    /* An instance's ports are those of its definition. */
    if (*op != &fb_op_block)
      add_ports (child (parts, "inputs"), (*op)->inputs);
    add_attrs (child (parts, "attrs"), (*op)->attrs);
    if (fb_json_get (child (parts, "attrs"), "required"))
      fb_json_push (then, "required", fb_json_string ("attrs"));
  }
}

char *
fb_write_schema (void)
{
  g_autoptr (JsonObject) schema = fb_test_object ("%s", frame);
  JsonObject *definitions = child (schema, "definitions");

  for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++)
    fb_json_push (child (definitions, "dtype"), "enum", fb_json_string (fb_dtype_name (dtype)));
  for (const FbFillForm *form = fb_fill_forms; form->name; form++) {
    JsonObject *then =
      child (add_case (child (definitions, "fill"), "kind", form->name, form->help, NULL), "then");

    child (child (then, "properties"), "kind");
    add_attrs (then, form->keys);
  }
  add_ops (child (definitions, "node"));

  g_autofree char *text = fb_json_format_object (schema, FB_JSON_PRETTY);
  return g_strconcat (text, "\n", NULL);
}
