/* Each node in data/rules.json must give PyTorch's numbers. make_rule_cases.py writes that file. */
#include "cpu/cpu.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "samples.h"
#include "tests.h"

#include <math.h>

static void
check_case (JsonObject *json)
{
  g_autofree char *text = fb_json_format (fb_json_get (json, "graph"), FB_JSON_LINE);
  g_autoptr (GPtrArray) warnings =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  g_autoptr (FbGraph) graph = fb_sample_import (text, warnings);
  JsonObject *outputs = fb_json_get_object (json, "outputs");
  g_autoptr (GError) error = NULL;

  FB_EACH (FbDiagnostic, warning, warnings)
    g_assert_cmpstr (warning->message, ==, NULL);
  FB_JSON_EACH_MEMBER (id, values, fb_json_get_object (json, "inputs"))
    fb_graph_set_attr (
      graph, fb_graph_find (graph, id), "fill",
      fb_json_from_object (fb_json_object ("kind", fb_json_string ("values"), "values",
                                           json_node_copy (values), NULL)));
  fb_graph_check (graph, &error);
  g_assert_no_error (error);

  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autoptr (GPtrArray) results = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, &error);
  g_assert_no_error (error);
  g_assert_cmpuint (results->len, ==, json_object_get_size (outputs));
  for (guint i = 0; i < results->len; i++) {
    const FbTensor *found = results->pdata[i];
    JsonArray *expected =
      fb_json_get_array (outputs, ((FbResult *)program->results->pdata[i])->name);

    g_assert_cmpint (fb_type_count (&found->type), ==, fb_json_length (expected));
    for (guint at = 0; at < fb_json_length (expected); at++) {
      double value = fb_json_as_real (fb_json_at (expected, at), NAN);
      g_assert_cmpfloat_with_epsilon (fb_tensor_get (found, at), value, 2e-5 * (1 + fabs (value)));
    }
  }
}

static void
test_rules (void)
{
  g_autofree char *path = fb_test_source ("tests/interop/data/rules.json");
  g_autoptr (JsonObject) file = fb_json_load (path, NULL);

  g_assert_cmpuint (fb_json_length (fb_json_get_array (file, "cases")), >, 20);
  FB_JSON_EACH_OBJECT (json, fb_json_get_array (file, "cases")) {
    g_test_message ("%s", fb_json_get_string (json, "name", ""));
    check_case (json);
  }
}

void
fb_add_import_rule_tests (void)
{
  g_test_add_func ("/import/rules", test_rules);
}
