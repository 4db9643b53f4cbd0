#include "rig.h"

#include "tensor/file.h"

#include <glib/gstdio.h>
#include <math.h>

void
use_worker (const char *path)
{
  g_setenv ("FUSEBOARD_WORKER", path, TRUE);
  g_setenv ("FAULTY_GATE", fb_test_folder (), TRUE);
  g_setenv ("XDG_CACHE_HOME", g_get_user_cache_dir (), TRUE);
  g_unsetenv ("FUSEBOARD_CACHE");
  g_unsetenv ("FUSEBOARD_PATIENCE");
}

void
use_real_worker (void)
{
  use_worker ("");
  g_unsetenv ("FUSEBOARD_WORKER");
}

void
use_faulty_worker (void)
{
  g_autofree char *path = fb_test_built ("tests/worker/faulty-worker");
  use_worker (path);
}

char *
write_script (const char *name, const char *body)
{
  g_autofree char *text = g_strconcat ("#!/bin/sh\n", body, "\n", NULL);
  char *path = fb_test_write (name, text, -1);

  g_assert_no_errno (g_chmod (path, 0755));
  return path;
}

void
open_gate (void)
{
  g_free (fb_test_write ("go", "", 0));
}

static void
on_changed (FbClient *client, Rig *rig)
{
  g_string_append_printf (rig->statuses, "%s\n", fb_client_get_status (client));
  rig->n_states[fb_client_get_state (client)]++;
  if (fb_client_get_state (client) == FB_CLIENT_LOST)
    g_string_truncate (rig->progress, 0);
}

static void
on_report (FbClient *client, JsonObject *report, gboolean final, Rig *rig)
{
  g_clear_pointer (&rig->report, json_object_unref);
  rig->report = json_object_ref (report);
  rig->n_final += final;
  rig->n_provisional += !final;
}

static void
on_progress (FbClient *client, const char *text, int done, int total, Rig *rig)
{
  g_string_append_printf (rig->progress, "%s\n", text);
}

Rig *
rig_new (const char *device, const char *via)
{
  Rig *rig = g_new (Rig, 1);

  *rig = (Rig){ fb_client_new (device, via), .statuses = g_string_new (NULL),
                .progress = g_string_new (NULL) };
  g_signal_connect (rig->client, "changed", G_CALLBACK (on_changed), rig);
  g_signal_connect (rig->client, "report", G_CALLBACK (on_report), rig);
  g_signal_connect (rig->client, "progress", G_CALLBACK (on_progress), rig);
  return rig;
}

void
rig_free (Rig *rig)
{
  int pid = fb_client_get_pid (rig->client);

  g_object_run_dispose (G_OBJECT (rig->client));
  g_object_unref (rig->client);
  /* So that it writes nothing into a folder that is being removed. */
  WAIT_UNTIL (pid == 0 || !is_alive (pid));
  while (g_main_context_iteration (NULL, FALSE))
    continue;
  g_clear_pointer (&rig->report, json_object_unref);
  g_string_free (rig->statuses, TRUE);
  g_string_free (rig->progress, TRUE);
  g_free (rig);
}

Rig *
rig_new_ready (const char *device)
{
  use_real_worker ();
  g_autoptr (Rig) rig = rig_new (device, NULL);

  WAIT_UNTIL (fb_client_get_state (rig->client) != FB_CLIENT_STARTING);
  if (fb_client_get_state (rig->client) == FB_CLIENT_FAILED && !g_str_equal (device, "cpu")) {
    fb_test_skip_without_gpu (fb_client_get_status (rig->client));
    return NULL;
  }
  g_assert_cmpint (fb_client_get_state (rig->client), ==, FB_CLIENT_READY);
  return g_steal_pointer (&rig);
}

typedef struct {
  const char *device;
  void (*test) (Rig *rig);
} DeviceTest;

static void
run_device_test (gconstpointer data)
{
  const DeviceTest *test = data;
  g_autoptr (Rig) rig = rig_new_ready (test->device);

  if (rig)
    test->test (rig);
}

void
add_device_test (const char *path, const char *device, void (*test) (Rig *rig))
{
  g_test_add_data_func_full (path, g_memdup2 (&(DeviceTest){ device, test }, sizeof (DeviceTest)),
                             run_device_test, g_free);
}

static gboolean
wake (gpointer data)
{
  return G_SOURCE_CONTINUE;
}

void
iterate (void)
{
  guint timer = g_timeout_add (10, wake, NULL);

  g_main_context_iteration (NULL, TRUE);
  g_source_remove (timer);
}

void
rig_start_job (Rig *rig, const char *graph, FbJob job)
{
  g_autofree char *text = fb_test_graph_text ("%s", graph);

  job.graph = text;
  job.folder = fb_test_folder ();
  g_string_truncate (rig->progress, 0);
  fb_client_run (rig->client, &job);
}

void
rig_start (Rig *rig, const char *graph)
{
  rig_start_job (rig, graph, (FbJob){ .effort = FB_EFFORT_FIRST, .live = TRUE, .insights = TRUE });
}

JsonObject *
rig_finish (Rig *rig)
{
  WAIT_UNTIL (!fb_client_is_running (rig->client));
  return rig->report;
}

JsonObject *
rig_run (Rig *rig, const char *graph)
{
  rig_start (rig, graph);
  return rig_finish (rig);
}

void
rig_wait_at_gate (Rig *rig)
{
  WAIT_UNTIL (strstr (rig->progress->str, "waiting") || !fb_client_is_running (rig->client));
  g_assert_no_error (fb_client_get_error (rig->client));
  g_assert_true (fb_client_is_running (rig->client));
}

char *
doubling_graph (const char *output)
{
  return g_strdup_printf (
    "{'fuseboard': 1, 'dims': {'M': 3, 'N': 4}, 'nodes': ["
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['M', 'N'], 'fill': {'kind': 'range'}}},"
    "{'id': 'twice', 'op': 'add', 'inputs': {'a': 'x', 'b': 'x'}},"
    "{'id': '%s', 'op': 'output', 'inputs': {'x': 'twice'}}]}",
    output);
}

void
assert_doubled (Rig *rig, const char *output)
{
  JsonObject *found = fb_json_get_object (fb_json_get_object (rig->report, "outputs"), output);

  g_assert_no_error (fb_client_get_error (rig->client));
  g_assert_true (fb_json_get_bool (rig->report, "ok", FALSE));
  g_assert_cmpfloat (real_at (found, "max"), ==, 22);
  g_assert_cmpfloat (real_at (found, "mean"), ==, 11);
}

JsonNode *
json_at (JsonObject *object, const char *path)
{
  g_auto (GStrv) keys = g_strsplit (path, "/", -1);
  JsonNode *node = fb_json_get (object, keys[0]);

  for (char **key = keys + 1; *key; key++)
    node = fb_json_as_array (node)
             ? fb_json_at (fb_json_as_array (node), g_ascii_strtoull (*key, NULL, 10))
             : fb_json_get (fb_json_as_object (node), *key);
  return node;
}

double
real_at (JsonObject *object, const char *path)
{
  return fb_json_as_real (json_at (object, path), NAN);
}

const char *
text_at (JsonObject *object, const char *path)
{
  return fb_json_as_string (json_at (object, path), NULL);
}

void
keep_result (GObject *source, GAsyncResult *result, gpointer data)
{
  *(GAsyncResult **)data = g_object_ref (result);
}

GAsyncResult *
await (GAsyncResult **result)
{
  WAIT_UNTIL (g_atomic_pointer_get (result));
  return *result;
}

FbSummary
summarise (FbHandle *handle)
{
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;
  FbSummary summary;

  fb_handle_summarise (handle, NULL, keep_result, &result);
  fb_handle_summarise_finish (await (&result), &summary, &error);
  g_assert_no_error (error);
  return summary;
}

FbDifference
compare (FbHandle *found, FbHandle *expected)
{
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;
  FbDifference difference;

  fb_handle_compare (found, expected, NULL, keep_result, &result);
  fb_handle_compare_finish (await (&result), &difference, &error);
  g_assert_no_error (error);
  return difference;
}

FbTensor *
download (FbHandle *handle, GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  fb_handle_download (handle, NULL, keep_result, &result);
  return fb_handle_read_finish (await (&result), error);
}

/* What follows the name in /proc/PID/stat: "S 1234 ...", the state and the parent. */
static char *
read_stat (int pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/stat", pid), *text = NULL;
  return g_file_get_contents (path, &text, NULL, NULL) && strrchr (text, ')')
           ? g_strdup (strrchr (text, ')') + 2)
           : NULL;
}

gboolean
is_alive (int pid)
{
  g_autofree char *stat = read_stat (pid);
  return stat && *stat != 'Z' && *stat != 'X';
}

int
parent_of (int pid)
{
  g_autofree char *stat = read_stat (pid);

  g_assert_nonnull (stat);
  return (int)g_ascii_strtoll (stat + 2, NULL, 10);
}

void
write_ramp (const char *name, gint64 count, double first)
{
  FbType type = FB_TYPE (FB_F32, count);
  g_autoptr (FbTensor) tensor = fb_tensor_new (&type, NULL);
  g_autofree char *path = fb_test_path (name);

  for (gint64 i = 0; i < count; i++)
    ((float *)tensor->data)[i] = (float)(first + (double)i);
  g_assert_true (
    fb_tensor_file_save (path, (const char *[]){ "x" }, (const FbTensor *[]){ tensor }, 1, NULL));
}
