#include "worker/client/totals.h"

#include "graph/block.h"

#include <math.h>

static const FbOp *
find_op (FbGraph *graph, const char *path)
{
  const FbNode *node = fb_graph_find_path (graph, path);
  return node ? node->op : NULL;
}

const char *
fb_group_get_main_node (FbGraph *graph, JsonObject *group)
{
  static const char *const heavy[] = { "Attention", "Matmul", "Convolution", NULL };
  const char *last = NULL, *sum = NULL;

  if (g_str_equal (fb_json_get_string (group, "by", ""), "view")
      || fb_json_get_bool (group, "prepared", FALSE))
    return NULL;
  FB_JSON_EACH (node, fb_json_get_array (group, "nodes")) {
    const FbOp *op = find_op (graph, fb_json_as_string (node, ""));
    if (!op || (op == &fb_op_output && last))
      continue;
    last = fb_json_as_string (node, "");
    if (g_strv_contains (heavy, op->category) && !g_str_equal (op->name, "softmax"))
      return last;
    if (!sum && (g_str_equal (op->category, "Norms and sums") || g_str_equal (op->name, "softmax")))
      sum = last;
  }
  return sum ? sum : last;
}

double
fb_group_get_time (JsonObject *group)
{
  return fb_json_get_real (group, "time_us", fb_json_get_real (group, "estimate_us", 0));
}

/* The instances that @path lies in, outermost first: "layers/3" and "layers/3/attn" for
 * "layers/3/attn/q". With @merged, a star stands for each number of a pass. */
static GStrv
list_instances (FbGraph *graph, const char *path, gboolean merged)
{
  g_auto (GStrv) steps = g_strsplit (path, "/", -1);
  g_autoptr (GStrvBuilder) instances = g_strv_builder_new ();
  g_autoptr (GString) prefix = g_string_new (NULL);

  for (char **step = steps; graph && step[0] && step[1]; step++) {
    const FbNode *node = fb_graph_find (graph, *step);

    g_string_append_printf (prefix, "%s%s", prefix->len ? "/" : "", *step);
    if (node && fb_node_get_attr (node, "repeat") && *++step)
      g_string_append_printf (prefix, "/%s", merged ? "*" : *step);
    g_strv_builder_add (instances, prefix->str);
    graph = node ? node->block : NULL;
  }
  return g_strv_builder_end (instances);
}

static void
add_to (JsonObject *totals, const char *name, JsonObject *group)
{
  static const char *const keys[] = { "time_us", "floor_us", "estimate_us" };

  if (!fb_json_get (totals, name))
    json_object_set_object_member (totals, name, json_object_new ());

  JsonObject *total = fb_json_get_object (totals, name);
  fb_json_set (total, "groups", fb_json_int (fb_json_get_int (total, "groups", 0) + 1));
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++) {
    double sum = fb_json_get_real (total, keys[i], 0) + fb_json_get_real (group, keys[i], 0);
    if (fb_json_get (group, keys[i]))
      fb_json_set (total, keys[i], fb_json_real (round (sum * 1000) / 1000));
  }
}

JsonObject *
fb_report_make_totals (FbGraph *graph, JsonObject *report)
{
  JsonObject *blocks = json_object_new (), *ops = json_object_new ();

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    const char *path = fb_group_get_main_node (graph, group);
    if (!path)
      continue;

    g_auto (GStrv) instances = list_instances (graph, path, TRUE);
    for (char **instance = instances; *instance; instance++)
      add_to (blocks, *instance, group);
    add_to (ops, find_op (graph, path)->name, group);
  }
  return fb_json_object ("blocks", fb_json_from_object (blocks), "ops", fb_json_from_object (ops),
                         NULL);
}

static JsonObject *
add_event (JsonObject *trace, const char *phase, const char *name, gint64 nanoseconds)
{
  JsonObject *event = fb_json_object ("name", fb_json_string (name), "ph", fb_json_string (phase),
                                      "ts", fb_json_real ((double)nanoseconds / 1000), "pid",
                                      fb_json_int (1), "tid", fb_json_int (1), NULL);
  fb_json_push (trace, "traceEvents", fb_json_from_object (event));
  return event;
}

/* Ends the instances of @open that are not among @next, and begins those that are new. */
static void
enter (JsonObject *trace, char **open, char **next, gint64 now)
{
  guint shared = 0;

  while (open[shared] && next[shared] && g_str_equal (open[shared], next[shared]))
    shared++;
  for (guint i = g_strv_length (open); i-- > shared;)
    add_event (trace, "E", open[i], now);
  for (guint i = shared; next[i]; i++)
    fb_json_set (add_event (trace, "B", next[i], now), "cat", fb_json_string ("block"));
}

JsonObject *
fb_report_make_trace (FbGraph *graph, JsonObject *report)
{
  static const char *const details[] = { "nodes", "by", "engine", "floor_us", "flops", "bytes" };
  JsonObject *trace = fb_json_object ("displayTimeUnit", fb_json_string ("ns"), NULL);
  const char *device = fb_json_get_string (fb_json_get_object (report, "device"), "name", "");
  g_auto (GStrv) open = g_new0 (char *, 1);
  gint64 now = 0; /* in nanoseconds, so that no rounding makes two slices overlap */

  json_object_set_object_member (add_event (trace, "M", "process_name", 0), "args",
                                 fb_json_object ("name", fb_json_string (device), NULL));
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    const char *path = fb_group_get_main_node (graph, group);
    if (!path)
      continue;

    GStrv next = list_instances (graph, path, FALSE);
    enter (trace, open, next, now);
    g_strfreev (open);
    open = next;

    gint64 duration = llround (fb_group_get_time (group) * 1000);
    JsonObject *event = add_event (trace, "X", path, now), *args = json_object_new ();
    for (gsize i = 0; i < G_N_ELEMENTS (details); i++)
      if (fb_json_get (group, details[i]))
        fb_json_set (args, details[i], json_node_copy (fb_json_get (group, details[i])));
    fb_json_set (event, "dur", fb_json_real ((double)duration / 1000));
    fb_json_set (event, "cat", fb_json_string (find_op (graph, path)->name));
    fb_json_set (event, "args", fb_json_from_object (args));
    now += duration;
  }
  enter (trace, open, (char *[]){ NULL }, now);
  return trace;
}
