/* Every op and mode on the CPU, in each float dtype and layout, against stored values. */
#include "agree.h"
#include "cases.h"
#include "cpu/cpu.h"
#include "plan/plan.h"
#include "tests.h"

static FbTensor *
expected_tensor (JsonObject *expected)
{
  gint64 shape[FB_MAX_RANK], position = 0;
  FbType type = fb_type (FB_F64, fb_json_get_ints (expected, "shape", shape, FB_MAX_RANK), shape);
  FbTensor *tensor = fb_tensor_new (&type, NULL);

  FB_JSON_EACH (value, fb_json_get_array (expected, "values"))
    fb_tensor_set (tensor, position++, fb_json_as_real (value, 0));
  return tensor;
}

static void
check (const FbCase *c, FbCpuPrecision precision)
{
  g_autoptr (FbProgram) program = fb_case_program (c);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) results = fb_cpu_run (program, precision, NULL, &error);
  guint i = 0;

  g_assert_no_error (error);
  FB_JSON_EACH_MEMBER (port, stored, fb_json_get_object (c->entry, "expected")) {
    g_autoptr (FbTensor) expected = expected_tensor (fb_json_as_object (stored));
    const FbTensor *found = results->pdata[i];
    /* The stored values have 8 digits, and are rounded already where the op must round. */
    double tolerance = fb_program_result (program, i++)->rounded || found->type.dtype == FB_F64
                         ? 5e-8
                         : MAX (fb_dtype_epsilon (found->type.dtype), 2e-6);
    g_autofree char *problem = fb_test_disagreement (found, expected, tolerance);

    if (problem)
      g_test_fail_printf ("%s in %s, layout %d: %s", port, fb_dtype_name (c->dtype), c->layout,
                          problem);
  }
}

static void
test_case (gconstpointer data)
{
  FbCase c = { (JsonObject *)data, FB_F32 };

  check (&c, FB_CPU_WIDE);
  for (c.dtype = 0; c.dtype < FB_N_DTYPES; c.dtype++)
    if (fb_case_is_generic (c.entry) ? fb_dtype_is_float (c.dtype) && !fb_dtype_is_storage (c.dtype)
                                     : c.dtype == FB_F64)
      for (c.layout = FB_CASE_DENSE; c.layout <= FB_CASE_NATIVE; c.layout++)
        check (&c, FB_CPU_AS_TYPED);
}

static gboolean
is_covered (JsonArray *cases, const FbOp *op, const char *attr, const char *choice)
{
  FB_JSON_EACH_OBJECT (entry, cases) {
    JsonNode *value = attr ? fb_json_get (fb_json_get_object (entry, "attrs"), attr) : NULL;

    if (fb_case_has_op (entry, op->name) && (!attr || value)
        && (!choice || g_str_equal (fb_json_as_string (value, ""), choice)))
      return TRUE;
  }
  return FALSE;
}

static void
test_coverage (gconstpointer data)
{
  JsonArray *cases = (JsonArray *)data;

  for (const FbOp *const *op = fb_ops; *op; op++) {
    if (!(*op)->inputs->name || !(*op)->outputs->name)
      continue;
    if (!is_covered (cases, *op, NULL, NULL))
      g_test_fail_printf ("no case has the op %s", (*op)->name);
    for (const FbAttr *attr = (*op)->attrs; attr->name; attr++) {
      if (attr->kind != FB_ATTR_DTYPE && !is_covered (cases, *op, attr->name, NULL))
        g_test_fail_printf ("no case of %s sets %s", (*op)->name, attr->name);
      for (const char *const *choice = attr->choices; choice && *choice; choice++)
        if (!(attr->fallback && strstr (attr->fallback, *choice))
            && !is_covered (cases, *op, attr->name, *choice))
          g_test_fail_printf ("no case of %s has %s", (*op)->name, *choice);
    }
  }
}

static void
test_attention_is_one_group (gconstpointer data)
{
  FB_JSON_EACH_OBJECT (entry, (JsonArray *)data) {
    if (!fb_case_has_op (entry, "sdpa"))
      continue;

    g_autoptr (FbProgram) program = fb_case_program (&(FbCase){ entry, FB_BF16, FB_CASE_ALIGNED });
    g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
    guint count = 0;
    FB_EACH (FbGroup, group, plan->groups)
      count += group->program && !group->is_prepared;
    g_assert_cmpuint (count, ==, 1);
  }
}

void
add_value_tests (JsonArray *cases)
{
  g_test_add_data_func ("/ops/attention-is-one-group", cases, test_attention_is_one_group);
  g_test_add_data_func ("/ops/values/coverage", cases, test_coverage);
  FB_JSON_EACH_OBJECT (entry, cases) {
    g_autofree char *name = fb_case_test_name (entry);
    g_autofree char *path = g_strconcat ("/ops/values/", name, NULL);

    g_test_add_data_func (path, entry, test_case);
  }
}
