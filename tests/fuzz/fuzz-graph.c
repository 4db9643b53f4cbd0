/* Any text either is refused or opens; what opens saves stably, undoes exactly, flattens, plans
 * and runs. */
#include "cpu/cpu.h"
#include "fuzz.h"
#include "graph/block.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "graph/file.h"
#include "graph/flatten.h"
#include "plan/plan.h"

#include <string.h>

#define MOST_BYTES_RUN 4096
/* A short file can repeat a block many thousand times. */
#define MOST_TENSORS 1000

static void
assert_saves_as (FbGraph *graph, const char *expected)
{
  g_autofree char *text = fb_graph_serialize (graph);

  g_assert_cmpstr (text, ==, expected);
}

static gboolean
is_quick (const FbProgram *program)
{
  FB_EACH (FbValue, value, program->values)
    if (fb_type_span (&value->type) > MOST_BYTES_RUN)
      return FALSE;
  return TRUE;
}

static void
run (FbGraph *graph)
{
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);

  g_assert_nonnull (program);
  fb_plan_free (fb_plan_new (program, NULL, NULL));
  if (is_quick (program)) {
    G_GNUC_UNUSED g_autoptr (GPtrArray) results = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  }
}

static void
apply_a_fix (FbGraph *graph, JsonObject *report)
{
  FB_JSON_EACH_OBJECT (diagnostic, fb_json_get_array (report, "diagnostics"))
    FB_JSON_EACH_OBJECT (fix, fb_json_get_array (diagnostic, "fixes"))
      if (fb_graph_apply_fix (graph, fix, NULL))
        return;
}

static void
assert_flattens (FbGraph *graph)
{
  g_autoptr (FbGraph) flat = fb_graph_flatten (graph, NULL);

  g_assert_true (flat ? !fb_graph_has_errors (flat) : fb_graph_has_errors (graph));
}

/* Dissolves the first instance in @graph, and groups its first two nodes. */
static void
regroup (FbGraph *graph)
{
  GPtrArray *nodes = fb_graph_get_nodes (graph);

  FB_EACH (FbNode, node, nodes)
    if (node->block) {
      G_GNUC_UNUSED g_autoptr (GPtrArray) added = fb_graph_dissolve (graph, node, NULL);
      break;
    }
  fb_graph_group (graph, (FbNode **)nodes->pdata, MIN (nodes->len, 2), NULL, NULL);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (JsonNode) json = fb_json_parse ((const char *)data, (gssize)size, NULL);
  g_autofree char *plain = json ? fb_json_format (json, FB_JSON_LINE) : NULL;

  /* It must not open this machine's files. Tensor files have a fuzzer of their own. */
  if (!plain || strcasestr (plain, "\"path\""))
    return 0;
  g_autoptr (FbGraph) graph = fb_graph_parse ((const char *)data, (gssize)size, NULL, NULL);
  if (!graph)
    return 0;

  g_autofree char *saved = fb_graph_serialize (graph);
  g_autoptr (FbGraph) again = fb_graph_parse (saved, -1, NULL, NULL);
  g_autoptr (JsonObject) report = fb_graph_report (graph);
  assert_saves_as (again, saved);
  g_assert_cmpint (fb_graph_has_errors (graph), ==, fb_graph_has_errors (again));
  if (json_object_get_size (fb_json_get_object (report, "tensors")) > MOST_TENSORS)
    return 0;

  run (graph);
  assert_flattens (graph);
  apply_a_fix (graph, report);
  if (fb_graph_get_blocks (graph)->len > 0)
    regroup (fb_graph_get_blocks (graph)->pdata[size % fb_graph_get_blocks (graph)->len]);
  regroup (graph);
  while (fb_graph_undo (graph))
    continue;
  assert_saves_as (graph, saved);
  return 0;
}
