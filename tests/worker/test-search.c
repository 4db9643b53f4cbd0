#include "rig.h"
#include "worker/devices/search.h"

#include <unistd.h>

#define SITE "/lib/python3.12/site-packages/nvidia"

static void
place (const char *name, const char *contents)
{
  g_free (fb_test_write (name, contents, -1));
}

static void
place_wheel (const char *prefix, int minor)
{
  g_autofree char *library = g_strconcat (prefix, SITE "/cudnn/lib/libcudnn.so.99", NULL);
  g_autofree char *header = g_strconcat (prefix, SITE "/cudnn/include/cudnn_version.h", NULL);
  g_autofree char *text = g_strdup_printf (
    "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR %d\n#define CUDNN_PATCHLEVEL 1\n", minor);

  place (library, "");
  place (header, text);
}

static void
set_to_folder (const char *variable, const char *name)
{
  g_autofree char *path = fb_test_path (name);
  g_setenv (variable, path, TRUE);
}

static void
assert_found (const char *name, const char *near, const char *expected)
{
  g_autoptr (GPtrArray) found = fb_library_search (name, near);
  g_autoptr (GString) text = g_string_new (NULL);

  FB_EACH (FbLibrary, library, found)
    g_string_append_printf (text, "%s %d; ", library->origin, library->version);
  g_assert_cmpstr (text->str, ==, expected);
}

static void
test_order (void)
{
  g_autofree char *old_path = g_strdup (g_getenv ("PATH")),
                  *link = fb_test_path ("conda/lib/libcudnn.so.99");

  place_wheel (".local", 19);
  place_wheel ("python", 14);
  g_free (write_script ("python/bin/python3", ""));
  set_to_folder ("PATH", "python/bin");
  assert_found ("libcudnn.so.99", NULL, "pip's user folder 91901; the python3 on PATH 91401; ");

  place ("conda/lib/libcudnn.so.9.15.2", "");
  g_assert_no_errno (symlink ("libcudnn.so.9.15.2", link));
  set_to_folder ("CONDA_PREFIX", "conda");
  place ("odd [name] {a,b}/lib64/libcudnn.so.99", "");
  set_to_folder ("CUDNN_ROOT", "odd [name] {a,b}");
  set_to_folder ("VIRTUAL_ENV", "python");
  assert_found ("libcudnn.so.99", NULL,
                "CUDNN_ROOT 0; VIRTUAL_ENV 91401; CONDA_PREFIX 91502; pip's user folder 91901; ");

  g_setenv ("PATH", old_path, TRUE);
  g_unsetenv ("CONDA_PREFIX");
  g_unsetenv ("CUDNN_ROOT");
  g_unsetenv ("VIRTUAL_ENV");
}

static void
test_beside_cudnn (void)
{
  g_autofree char *cudnn = fb_test_path ("env" SITE "/cudnn/lib/libcudnn.so.99");

  place_wheel ("env", 19);
  place ("env" SITE "/cu99/lib/libnvrtc.so.99", "");
  place (".local" SITE "/cu99/lib/libnvrtc.so.99", "");
  assert_found ("libnvrtc.so.99", cudnn, "cuDNN's place 0; pip's user folder 0; ");
}

void
add_search_tests (void)
{
  g_test_add_func ("/search/order", test_order);
  g_test_add_func ("/search/beside-cudnn", test_beside_cudnn);
}
