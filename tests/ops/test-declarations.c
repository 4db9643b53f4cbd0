/* The op declarations, and the files that are made from them. */
#include "generated.h"
#include "graph/private.h"
#include "ops/call.h"
#include "support/support.h"
#include "tests.h"

static void
check_attrs (const FbAttr *attrs)
{
  for (const FbAttr *attr = attrs; attr->name; attr++) {
    g_autoptr (JsonNode) fallback = attr->fallback ? fb_test_json ("%s", attr->fallback) : NULL;

    g_assert_cmpint (attr - attrs, <, FB_MAX_ATTRS);
    g_assert_nonnull (attr->help);
    g_assert_cmpint (attr->required + (fallback != NULL) + (attr->unset != NULL), ==, 1);
    g_assert_true ((attr->kind == FB_ATTR_CHOICE) == (attr->choices != NULL));
    if (attr->choices && fallback)
      g_assert_true (g_strv_contains (attr->choices, fb_json_as_string (fallback, "")));
  }
}

static void
test_complete (void)
{
  for (const FbOp *const *at = fb_ops; *at; at++) {
    const FbOp *op = *at;
    g_autoptr (JsonObject) starter = fb_test_object ("%s", op->starter ? op->starter : "{}");

    g_assert_true (fb_op_find (op->name) == op);
    g_assert_true (g_strv_contains (fb_op_categories, op->category));
    g_assert_true (g_str_has_suffix (op->summary, "."));
    g_assert_nonnull (op->keywords);
    g_assert_cmpint (fb_port_count (op->outputs), <=, FB_MAX_OUTPUTS);
    check_attrs (op->attrs);
    for (const FbAttr *attr = op->attrs; attr->name; attr++)
      g_assert_true (!attr->required || fb_json_get (starter, attr->name));
  }
  for (const FbFillForm *form = fb_fill_forms; form->name; form++)
    check_attrs (form->keys);
}

static void
test_variadic_ports (void)
{
  const FbPort *ports = fb_op_find ("CONCAT")->inputs;
  const char *const others[] = { "x", "x01", "x-1", "x+1", "x1a", "y0", "x99999999999", "" };

  g_assert_cmpint (fb_port_find (ports, "x0"), ==, 0);
  g_assert_cmpint (fb_port_find (ports, "x12"), ==, 12);
  for (gsize i = 0; i < G_N_ELEMENTS (others); i++)
    g_assert_cmpint (fb_port_find (ports, others[i]), ==, -1);
}

static void
check_fresh (const char *name, char *(*write) (void))
{
  g_autofree char *path = fb_test_source (name), *wanted = write (), *found = NULL;

  if (g_getenv ("FUSEBOARD_TEST_UPDATE"))
    g_assert_true (g_file_set_contents (path, wanted, -1, NULL));
  found = fb_test_read (path);
  if (!g_str_equal (found, wanted))
    g_test_fail_printf ("%s is stale: run ./dev docs", name);
}

static void
test_generated (void)
{
  check_fresh ("docs/ops.md", fb_write_op_reference);
  check_fresh ("data/fuseboard.schema.json", fb_write_schema);
}

static void
check_keys (JsonObject *schema, const char *const *keys)
{
  JsonObject *properties = fb_json_get_object (schema, "properties");

  g_assert_cmpuint (json_object_get_size (properties), ==, g_strv_length ((char **)keys));
  for (; *keys; keys++)
    g_assert_nonnull (fb_json_get (properties, *keys));
}

static void
test_schema_keys (void)
{
  g_autofree char *text = fb_write_schema ();
  g_autoptr (JsonObject) schema = fb_json_parse_object (text, -1, NULL);

  check_keys (schema, fb_header_keys);
  check_keys (fb_json_get_object (fb_json_get_object (schema, "definitions"), "node"),
              fb_node_keys);
}

void
add_declaration_tests (void)
{
  g_test_add_func ("/ops/declarations/complete", test_complete);
  g_test_add_func ("/ops/declarations/variadic-ports", test_variadic_ports);
  g_test_add_func ("/ops/declarations/generated", test_generated);
  g_test_add_func ("/ops/declarations/schema-keys", test_schema_keys);
}
