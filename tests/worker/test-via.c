/* Launchers that are scripts. test-remote.c has the real ssh and srun. */
#include "rig.h"
#include "worker/client/hosts.h"
#include "worker/protocol/upload.h"

#include <glib/gstdio.h>

#define FILE_GRAPH(path)                                                                           \
  "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'file', 'path': '" path "'}}}"

static Rig *
rig_behind (const char *script)
{
  g_autofree char *path = write_script ("a launcher", script), *via = g_shell_quote (path);

  use_real_worker ();
  return rig_new ("cpu", via);
}

static void
test_banner (void)
{
  g_autoptr (Rig) rig =
    rig_behind ("printf 'Welcome\\r\\n\\377no newline'; echo warning >&2; exec \"$@\"");
  g_autofree char *graph = doubling_graph ("y");

  rig_run (rig, graph);
  assert_doubled (rig, "y");
  fb_assert_contains (fb_client_get_status (rig->client), "banner was skipped: Welcome");
}

static void
test_failures (void)
{
  static const char *const cases[][2] = {
    { "echo 'fuseboard-worker 9.9.9 protocol 4'; exec cat >/dev/null 3>&1", "version 9.9.9" },
    { "printf '%s\\r\\n' '" FB_GREETING FB_PROTOCOL "'", "Leave out -t" },
    { "FUSEBOARD_WORKER=./none exec \"$@\"", "no fuseboard-worker" },
    { "echo 'Permission denied (publickey).' >&2; exit 255", "Permission denied" },
    { "exec yes", "no Fuseboard worker" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_behind (cases[i][0]);

    rig_run (rig, "");
    g_assert_error (fb_client_get_error (rig->client), FB_ERROR, FB_ERROR_DEVICE);
    g_assert_cmpint (fb_client_get_state (rig->client), ==, FB_CLIENT_FAILED);
    g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 0);
    fb_assert_contains (fb_client_get_status (rig->client), cases[i][1]);
  }
}

static char *
stored_copy (const char *name, const char *suffix)
{
  g_autofree char *path = fb_test_path (name), *digest = fb_file_digest (path, NULL, NULL, NULL);
  return g_strconcat (g_get_user_cache_dir (), "/fuseboard/files/", digest, suffix, NULL);
}

static int
count_chunks (Rig *rig)
{
  int count = 0;

  for (const char *at = rig->progress->str; (at = strstr (at, "Sending")); at++)
    count++;
  return count;
}

static void
test_files_go_once (void)
{
  g_autoptr (Rig) rig = rig_behind ("exec \"$@\"");

  write_ramp ("données 1.npy", 600000, 0);
  write_ramp ("copy.npy", 600000, 0);
  g_assert_cmpfloat (real_at (rig_run (rig, FILE_GRAPH ("données 1.npy")), "outputs/x/max"), ==,
                     599999);
  g_assert_cmpint (count_chunks (rig), ==, 3);

  g_autoptr (Rig) next = rig_behind ("exec \"$@\"");
  g_assert_cmpfloat (real_at (rig_run (next, FILE_GRAPH ("copy.npy")), "outputs/x/max"), ==,
                     599999);
  g_assert_cmpint (count_chunks (next), ==, 0);

  write_ramp ("copy.npy", 600000, 1);
  g_assert_cmpfloat (real_at (rig_run (next, FILE_GRAPH ("copy.npy")), "outputs/x/max"), ==,
                     600000);
  g_assert_cmpint (count_chunks (next), ==, 3);
}

/* What a dropped link left is kept if it is right, and never trusted. */
static void
test_upload_resumes (void)
{
  for (int spoilt = 0; spoilt < 2; spoilt++) {
    write_ramp ("x.npy", 600000, spoilt);
    g_autofree char *path = fb_test_path ("x.npy"), *contents = fb_test_read (path);
    g_autofree char *part = stored_copy ("x.npy", ".part"), *folder = g_path_get_dirname (part);

    contents[1000] = (char)(contents[1000] ^ spoilt);
    g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
    g_assert_true (g_file_set_contents (part, contents, 2 << 20, NULL));

    g_autoptr (Rig) rig = rig_behind ("exec \"$@\"");
    g_assert_cmpfloat (real_at (rig_run (rig, FILE_GRAPH ("x.npy")), "outputs/x/mean"), ==,
                       299999.5 + spoilt);
    g_assert_cmpint (count_chunks (rig), ==, spoilt ? 4 : 1);
  }
}

static void
test_unwritable_store (void)
{
  g_autoptr (Rig) rig = rig_behind ("XDG_CACHE_HOME=/dev/null exec \"$@\"");

  write_ramp ("x.npy", 4, 0);
  fb_assert_contains (text_at (rig_run (rig, FILE_GRAPH ("x.npy")), "diagnostics/0/message"),
                      "XDG_CACHE_HOME");
}

static void
test_compare_with_local_file (void)
{
  g_autoptr (Rig) rig = rig_behind ("exec \"$@\"");
  g_autofree char *path = fb_test_path ("x.npy");

  write_ramp ("x.npy", 4, 3);
  g_autoptr (FbHandle) file = fb_handle_new_file (rig->client, path, NULL);
  g_autofree char *copy = stored_copy ("x.npy", "");
  g_assert_cmpfloat (summarise (file).stats.max, ==, 6);
  g_assert_true (g_file_test (copy, G_FILE_TEST_EXISTS));
}

static void
test_saved_hosts (void)
{
  g_autofree char *path =
    g_build_filename (g_get_user_config_dir (), "fuseboard", "hosts.json", NULL);

  g_assert_true (fb_hosts_add ("box", "ssh old", NULL));
  g_assert_true (fb_hosts_add ("cluster", "srun --gpus=1", NULL));
  g_assert_true (fb_hosts_add ("box", "ssh \"new\"", NULL));
  g_assert_false (fb_hosts_add ("broken", "ssh 'open", NULL));
  g_assert_true (fb_hosts_remove ("cluster", NULL));

  g_autoptr (GPtrArray) hosts = fb_hosts_load (NULL);
  g_assert_cmpuint (hosts->len, ==, 1);
  g_assert_cmpstr (((FbHost *)hosts->pdata[0])->via, ==, "ssh \"new\"");

  g_assert_true (g_file_set_contents (path, "{\"hosts\": [", -1, NULL));
  g_assert_false (fb_hosts_add ("box", "ssh box", NULL));
  g_autofree char *kept = fb_test_read (path);
  g_assert_cmpstr (kept, ==, "{\"hosts\": [");
}

void
add_via_tests (void)
{
  g_test_add_func ("/via/banner", test_banner);
  g_test_add_func ("/via/failures", test_failures);
  g_test_add_func ("/via/files-go-once", test_files_go_once);
  g_test_add_func ("/via/upload-resumes", test_upload_resumes);
  g_test_add_func ("/via/unwritable-store", test_unwritable_store);
  g_test_add_func ("/via/local-file", test_compare_with_local_file);
  g_test_add_func ("/via/saved-hosts", test_saved_hosts);
}
