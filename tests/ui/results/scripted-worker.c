/* The real server over the CPU, posing as a GPU so that the window has candidates, refusals and
 * verdicts to show. The first group has an engine of 10 µs, one of 25 µs, one that is wrong in cell
 * 5, and one that is refused. "cuda:1" is another model. */
#include "base/json.h"
#include "cpu/cpu.h"
#include "worker/server/server.h"

typedef struct {
  FbBackend backend; /* the CPU's, but for the functions below */
  FbBackend *cpu;
  const char *name;
} Scripted;

static const char group_script[] =
  "{\"by\": \"cudnn\", \"key\": \"first\", \"verified\": true, \"flops\": 4e9, \"bytes\": 1e7,"
  " \"floor_us\": 5, \"workspace\": 4096, \"cut\": \"A <b>cut</b> & its reason.\", \"candidates\": "
  "["
  "{\"id\": \"slow\", \"by\": \"cudnn\", \"state\": \"ok\", \"time_us\": 25, \"error\": 0.1},"
  "{\"id\": \"refused\", \"by\": \"cudnn\", \"state\": \"refused\", \"why\": \"Not aligned.\"},"
  "{\"id\": \"wrong\", \"by\": \"cudnn\", \"state\": \"wrong\", \"error\": 900},"
  "{\"id\": \"fast\", \"by\": \"cudnn\", \"state\": \"ok\", \"time_us\": 10, \"error\": 0.1,"
  " \"knobs\": {\"tile\": 4}, \"notes\": [\"tensor cores\"], \"workspace\": 4096}]}";

static const char verdict_script[] =
  "{\"as_written\": {\"accepted\": false, \"why\": \"It wants x in col_major.\", \"nodes\": "
  "[\"x\"],"
  " \"fixes\": [{\"label\": \"Make x col_major\","
  " \"edits\": [{\"node\": \"x\", \"attr\": \"layout\", \"value\": \"col_major\"}]}]},"
  " \"rewrites\": [{\"node\": \"x\", \"message\": \"Given rank 3.\"}],"
  " \"whole_graph\": {\"accepted\": true, \"correct\": true}}";

static void
publish (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  const FbRequest *request = data;
  JsonObject *group = fb_json_as_object (fb_json_at (fb_json_get_array (report, "groups"), 0));
  const char *pin = fb_json_get_string (request->pins, "first", NULL);
  double time = g_strcmp0 (pin, "slow") == 0 ? 25 : 10;
  g_autoptr (JsonObject) extras = fb_json_parse_object (group_script, -1, NULL);
  g_autoptr (JsonObject) verdicts = fb_json_parse_object (verdict_script, -1, NULL);

  if (!final)
    return;
  if (group) {
    fb_json_merge (group, extras);
    fb_json_set (group, "engine", fb_json_string (pin ? pin : "fast"));
    fb_json_set (group, "pinned", fb_json_bool (pin != NULL));
    fb_json_set (group, "time_us", fb_json_real (time));
    fb_json_set (report, "floor_us", fb_json_real (3.25));
    fb_json_set (report, "time_us",
                 fb_json_from_object (fb_json_object ("median", fb_json_real (time), NULL)));
    fb_json_merge (report, verdicts);
    if (request->engines != FB_ENGINES_FASTEST)
      fb_json_set (report, "faster",
                   fb_json_from_object (fb_json_object ("time_us", fb_json_real (time / 2), NULL)));
  }
  request->publish (report, tensors, final, request->data);
}

static FbBackend *
cpu_of (FbBackend *self)
{
  return ((Scripted *)self)->cpu;
}

static gboolean
run (FbBackend *self, const FbRequest *request, GError **error)
{
  FbRequest own = *request;

  own.publish = publish;
  own.progress = NULL;
  own.trial = NULL;
  own.data = (gpointer)request;
  return cpu_of (self)->run (cpu_of (self), &own, error);
}

static gboolean
reproduce (FbBackend *self, const FbRequest *request, const char *group, const char *candidate,
           FbTensor **found, FbTensor **expected, GError **error)
{
  g_autoptr (GPtrArray) tensors = fb_cpu_run (request->program, FB_CPU_AS_TYPED, NULL, error);

  *expected = g_ptr_array_steal_index (tensors, 0);
  *found = fb_tensor_convert (*expected, &(*expected)->type, error);
  fb_tensor_set (*found, 5, fb_tensor_get (*found, 5) + 1000);
  return TRUE;
}

static JsonObject *
describe (FbBackend *self)
{
  return fb_json_object ("kind", fb_json_string ("cuda"), "name",
                         fb_json_string (((Scripted *)self)->name), "peak_flops",
                         fb_json_real (8e14), "peak_bytes_per_s", fb_json_real (4e12), NULL);
}

static void
free_scripted (FbBackend *self)
{
  cpu_of (self)->free (cpu_of (self));
  g_free (self);
}

static FbBackend *
open_scripted (const char *name, char **why, GError **error)
{
  Scripted *self = g_new (Scripted, 1);

  self->cpu = fb_cpu_backend_new ();
  self->name = g_str_equal (name, "cuda:1") ? "Other Card" : "Scripted Card";
  self->backend = *self->cpu;
  self->backend.describe = describe;
  self->backend.run = run;
  self->backend.reproduce = reproduce;
  self->backend.free = free_scripted;
  return &self->backend;
}

int
main (void)
{
  return fb_server_main (open_scripted);
}
