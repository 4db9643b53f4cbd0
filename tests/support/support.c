#include "support.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <sys/wait.h>

G_GNUC_PRINTF (1, 0)
static char *
format_json (const char *format, va_list args)
{
  return g_strdelimit (g_strdup_vprintf (format, args), "'", '"');
}

/* Declares @text, as printed from the variadic arguments of the function that it stands in. */
#define FORMATTED(text, format)                                                                    \
  va_list args;                                                                                    \
  va_start (args, format);                                                                         \
  g_autofree char *text = format_json (format, args); /* NOLINT(bugprone-macro-parentheses) */     \
  va_end (args)

JsonNode *
fb_test_json (const char *format, ...)
{
  FORMATTED (text, format);
  g_autoptr (GError) error = NULL;
  JsonNode *node = fb_json_parse (text, -1, &error);

  g_assert_no_error (error);
  return node;
}

JsonObject *
fb_test_object (const char *format, ...)
{
  FORMATTED (text, format);
  g_autoptr (GError) error = NULL;
  JsonObject *object = fb_json_parse_object (text, -1, &error);

  g_assert_no_error (error);
  return object;
}

static char *
complete_graph (const char *text)
{
  if (strstr (text, "\"fuseboard\""))
    return g_strdup (text);
  return g_strdup_printf ("{\"fuseboard\": 1, \"nodes\": [%s]}", text);
}

char *
fb_test_graph_text (const char *format, ...)
{
  FORMATTED (text, format);

  return complete_graph (text);
}

static gboolean
is_isolated (void)
{
  return g_str_has_suffix (g_get_home_dir (), "/.dirs/home");
}

FbGraph *
fb_test_graph (const char *format, ...)
{
  FORMATTED (text, format);
  g_autofree char *whole = complete_graph (text);
  g_autoptr (GError) error = NULL;
  FbGraph *graph = fb_graph_parse (whole, -1, is_isolated () ? fb_test_folder () : NULL, &error);

  g_assert_no_error (error);
  return graph;
}

char *
fb_test_graph_file (const char *name, const char *format, ...)
{
  FORMATTED (text, format);
  g_autofree char *whole = complete_graph (text);

  return fb_test_write (name, whole, -1);
}

void __lsan_ignore_object (const void *object) __attribute__ ((weak));

/* GLib never frees the names of a test's folders, and before 2.76 does not tell LeakSanitizer so.
 * The line that it prints after each test is the only chance to do that. A suppression would need
 * the slow unwinder, which makes tests take eight times as long. */
static void
print_and_excuse_folders (const char *text)
{
  fputs (text, stdout);
  fflush (stdout);
  if (!g_str_has_prefix (text, "ok ") && !g_str_has_prefix (text, "not ok "))
    return;

  const void *names[] = { g_get_home_dir (),           g_get_user_cache_dir (),
                          g_get_user_config_dir (),    g_get_user_data_dir (),
                          g_get_user_state_dir (),     g_get_user_runtime_dir (),
                          g_get_system_config_dirs (), g_get_system_data_dirs () };
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    __lsan_ignore_object (names[i]);
}

void
fb_test_init (int *argc, char ***argv)
{
  g_test_init (argc, argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
  if (__lsan_ignore_object && glib_minor_version < 76)
    g_set_print_handler (print_and_excuse_folders);
}

void
fb_test_skip_without_gpu (const char *why)
{
  if (g_strcmp0 (g_getenv ("FUSEBOARD_TEST_REQUIRE_GPU"), "1") == 0)
    g_test_fail_printf ("FUSEBOARD_TEST_REQUIRE_GPU is set: %s", why);
  else
    g_test_skip (why);
}

const char *
fb_test_folder (void)
{
  g_assert_true (is_isolated ());
  g_assert_no_errno (g_mkdir_with_parents (g_get_home_dir (), 0755));
  return g_get_home_dir ();
}

char *
fb_test_path (const char *name)
{
  return g_build_filename (fb_test_folder (), name, NULL);
}

char *
fb_test_write (const char *name, const void *contents, gssize length)
{
  char *path = fb_test_path (name);
  g_autofree char *folder = g_path_get_dirname (path);
  g_autoptr (GError) error = NULL;

  g_assert_no_errno (g_mkdir_with_parents (folder, 0755));
  g_file_set_contents (path, contents, length, &error);
  g_assert_no_error (error);
  return path;
}

char *
fb_test_read (const char *path)
{
  g_autoptr (GError) error = NULL;
  char *contents = NULL;

  g_file_get_contents (path, &contents, NULL, &error);
  g_assert_no_error (error);
  return contents;
}

/* The nearest folder above this program that holds @marker, or NULL. */
static char *
find_above (const char *marker)
{
  g_autofree char *folder = g_file_read_link ("/proc/self/exe", NULL);

  for (char *slash; folder && (slash = strrchr (folder, '/'));) {
    g_autofree char *path = NULL;

    *slash = '\0';
    path = g_strconcat (folder, "/", marker, NULL);
    if (g_file_test (path, G_FILE_TEST_EXISTS))
      return g_steal_pointer (&folder);
  }
  return NULL;
}

char *
fb_test_built (const char *relative)
{
  g_autofree char *root = find_above ("tests/support/build-folder");

  g_assert_nonnull (root);
  return g_build_filename (root, relative, NULL);
}

char *
fb_test_source (const char *relative)
{
  g_autofree char *root = find_above ("tests/support/support.h");

  /* The build folder may lie outside the tree. */
  return g_build_filename (root ? root : FB_SOURCE_ROOT, relative, NULL);
}

FbTestRun *
fb_test_spawn (const char *const *argv, const char *const *settings)
{
  FbTestRun *run = g_new0 (FbTestRun, 1);
  g_auto (GStrv) env = g_get_environ ();
  g_autoptr (GError) error = NULL;
  int status;

  env = g_environ_setenv (env, "HOME", fb_test_folder (), TRUE);
  env = g_environ_setenv (env, "XDG_CACHE_HOME", g_get_user_cache_dir (), TRUE);
  env = g_environ_setenv (env, "XDG_CONFIG_HOME", g_get_user_config_dir (), TRUE);
  env = g_environ_setenv (env, "XDG_DATA_HOME", g_get_user_data_dir (), TRUE);
  env = g_environ_setenv (env, "XDG_STATE_HOME", g_get_user_state_dir (), TRUE);
  for (; settings && *settings; settings++) {
    g_auto (GStrv) parts = g_strsplit (*settings, "=", 2);

    env = g_environ_setenv (env, parts[0], parts[1], TRUE);
  }
  g_spawn_sync (fb_test_folder (), (char **)argv, env, G_SPAWN_SEARCH_PATH, NULL, NULL, &run->out,
                &run->err, &status, &error);
  g_assert_no_error (error);
  run->status = WIFEXITED (status) ? WEXITSTATUS (status) : 128 + WTERMSIG (status);
  run->report = *run->out == '{' ? fb_json_parse_object (run->out, -1, NULL) : NULL;
  return run;
}

FbTestRun *
fb_test_cli (const char *argument, ...)
{
  g_autoptr (GPtrArray) argv = g_ptr_array_new_null_terminated (8, NULL, TRUE);
  g_autofree char *program = fb_test_built ("app/fuseboard");
  va_list args;

  g_ptr_array_add (argv, program);
  va_start (args, argument);
  for (; argument; argument = va_arg (args, const char *))
    g_ptr_array_add (argv, (char *)argument);
  va_end (args);
  return fb_test_spawn ((const char *const *)argv->pdata, NULL);
}

void
fb_test_run_free (FbTestRun *run)
{
  g_free (run->out);
  g_free (run->err);
  g_clear_pointer (&run->report, json_object_unref);
  g_free (run);
}
