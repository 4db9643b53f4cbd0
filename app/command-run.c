#include "base/error.h"
#include "print-report.h"
#include "session.h"
#include "tensor/file.h"
#include "worker/client/handle.h"

#include <errno.h>
#include <stdio.h>

static FbTensor *
download (FbSession *session, const char *id, GError **error)
{
  g_autoptr (FbHandle) handle = fb_handle_new (session->client, id, FB_PROBE_SOON);
  g_autoptr (GAsyncResult) result = NULL;
  g_autofree char *text = g_strconcat ("Saving ", id, NULL);

  fb_session_show_progress (session, text, 0, 0);
  fb_handle_download (handle, NULL, fb_session_keep_result, &result);
  return fb_handle_read_finish (fb_session_wait (session, &result), error);
}

static gboolean
save_in_file (FbSession *session, const char *path, const char *const *ids, guint count,
              GError **error)
{
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  for (guint i = 0; i < count; i++) {
    FbTensor *tensor = download (session, ids[i], error);
    if (!tensor)
      return FALSE;
    g_ptr_array_add (tensors, tensor);
  }
  if (!fb_tensor_file_save (path, ids, (const FbTensor *const *)tensors->pdata, count, error))
    return FALSE;
  fb_json_push (session->cli->report, "saved",
                fb_json_take_string (g_filename_display_name (path)));
  return TRUE;
}

static gboolean
save (FbSession *session, const char *target, GError **error)
{
  gboolean is_file =
    fb_tensor_file_has_suffix (target) && !g_file_test (target, G_FILE_TEST_IS_DIR);
  g_autofree char *folder = is_file ? g_path_get_dirname (target) : g_strdup (target);
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();

  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (session->cli->report, "outputs"))
    g_ptr_array_add (ids, (char *)id);
  if (g_mkdir_with_parents (folder, 0777) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "--save: the folder %s cannot be made: %s.", folder,
                    g_strerror (errno));
  if (is_file)
    return save_in_file (session, target, (const char *const *)ids->pdata, ids->len, error);

  FB_EACH (const char, id, ids) {
    g_autofree char *name = g_strconcat (id, ".npy", NULL);
    g_autofree char *path = g_build_filename (folder, name, NULL);
    if (!save_in_file (session, path, &id, 1, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
run_run (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  g_autofree char *target = NULL;
  gboolean verify = FALSE, quick = FALSE, candidates = FALSE;
  const GOptionEntry entries[] = {
    { "save", 0, 0, G_OPTION_ARG_FILENAME, &target,
      "Write each output as DIR/ID.npy, or all in a .safetensors or .npz file", "DIR|FILE" },
    { "verify", 0, 0, G_OPTION_ARG_NONE, &verify,
      "Compare each output with an f64 run on the CPU" },
    { "quick", 0, 0, G_OPTION_ARG_NONE, &quick,
      "Take each group's first verified candidate, without tuning" },
    { "candidates", 0, 0, G_OPTION_ARG_NONE, &candidates, "List every group's candidates" },
    { NULL },
  };

  if (!fb_session_parse (&session, cli, FB_SESSION_GRAPH, entries, error))
    return FALSE;

  gboolean ok = fb_session_run (&session,
                                (FbJob){ .effort = quick ? FB_EFFORT_FIRST : FB_EFFORT_TUNED,
                                         .verify = verify,
                                         .insights = TRUE },
                                error);
  if (!cli->json)
    fb_print_report (cli->report, candidates);
  /* Wrong outputs are saved too, for a closer look. */
  if (target && fb_json_get (cli->report, "outputs") && !save (&session, target, error))
    return FALSE;
  if (!cli->json && fb_json_get (cli->report, "saved")) {
    g_autofree char *names = fb_format_names (fb_json_get_array (cli->report, "saved"));
    printf ("Saved %s\n", names);
  }
  return ok;
}

const FbCommand fb_command_run = {
  .name = "run",
  .operand = "GRAPH",
  .summary = "Run it, and print outputs, groups and times",
  .run = run_run,
};
