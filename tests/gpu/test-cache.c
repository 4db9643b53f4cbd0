#include "graphs.h"

#include <glib/gstdio.h>

static GPtrArray *
list_entries (void)
{
  g_autoptr (GDir) dir = g_dir_open (fb_test_folder (), 0, NULL);
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);

  for (const char *name; (name = g_dir_read_name (dir));)
    g_ptr_array_add (paths, fb_test_path (name));
  return paths;
}

static void
assert_holds (FbCache *cache, const char *key, const char *text)
{
  g_autoptr (GBytes) found = fb_cache_get (cache, "kind", key);

  g_assert_cmpstr (found ? g_bytes_get_data (found, NULL) : NULL, ==, text);
}

static void
test_scopes (void)
{
  g_autoptr (FbCache) cache = fb_cache_new (fb_test_folder (), "one GPU", 1 << 20);
  g_autoptr (FbCache) twin = fb_cache_new (fb_test_folder (), "one GPU", 1 << 20);
  g_autoptr (FbCache) other = fb_cache_new (fb_test_folder (), "another", 1 << 20);

  fb_cache_put (cache, "kind", "key", "value", 5);
  assert_holds (twin, "key", "value");
  assert_holds (twin, "other key", NULL);
  assert_holds (other, "key", NULL);
}

static void
test_damage (void)
{
  static const char *const damaged[] = { "", "short", "2063c1608d6e0baf80249c42e2be5804valuE" };
  g_autoptr (FbCache) cache = fb_cache_new (fb_test_folder (), "", 1 << 20);

  for (gsize i = 0; i < G_N_ELEMENTS (damaged); i++) {
    g_autoptr (GPtrArray) paths = NULL;

    fb_cache_put (cache, "kind", "key", "value", 5);
    assert_holds (cache, "key", "value");
    paths = list_entries ();
    g_assert_true (g_file_set_contents (paths->pdata[0], damaged[i], -1, NULL));
    assert_holds (cache, "key", NULL);
  }
}

static void
test_unwritable (void)
{
  g_autofree char *file = fb_test_write ("file", "", 0),
                  *folder = g_build_filename (file, "cache", NULL);
  g_autoptr (FbCache) cache = fb_cache_new (folder, "", 1 << 20);

  fb_cache_put (cache, "kind", "key", "value", 5);
  assert_holds (cache, "key", NULL);
}

static void
test_bound (void)
{
  g_autoptr (FbCache) cache = fb_cache_new (fb_test_folder (), "", 20000);
  g_autofree char *value = g_strnfill (968, 'x');
  g_autoptr (GPtrArray) paths = NULL;

  for (int i = 0; i < 100; i++) {
    g_autofree char *key = g_strdup_printf ("%d", i);

    fb_cache_put (cache, "kind", key, value, strlen (value));
    g_usleep (2000); /* times of change are coarse */
    assert_holds (cache, "0", value);
  }
  paths = list_entries ();
  g_assert_cmpuint (paths->len, <=, 20);
  assert_holds (cache, "1", NULL);
  assert_holds (cache, "99", value);
}

static gpointer
write_often (gpointer letter)
{
  g_autoptr (FbCache) cache = fb_cache_new (fb_test_folder (), "", 1 << 20);
  g_autofree char *value = g_strnfill (50000, *(char *)letter);

  for (int i = 0; i < 50; i++) {
    g_autoptr (GBytes) found = NULL;
    const char *text;

    fb_cache_put (cache, "kind", "key", value, strlen (value));
    found = fb_cache_get (cache, "kind", "key");
    g_assert_nonnull (found);
    text = g_bytes_get_data (found, NULL);
    g_assert_cmpuint (strspn (text, (char[]){ text[0], '\0' }), ==, 50000);
  }
  return NULL;
}

static void
test_shared (void)
{
  GThread *other = g_thread_new (NULL, write_often, "a");

  write_often ("b");
  g_thread_join (other);
}

void
fb_add_cache_tests (void)
{
  g_test_add_func ("/gpu/cache/scopes", test_scopes);
  g_test_add_func ("/gpu/cache/damage", test_damage);
  g_test_add_func ("/gpu/cache/unwritable", test_unwritable);
  g_test_add_func ("/gpu/cache/bound", test_bound);
  g_test_add_func ("/gpu/cache/shared", test_shared);
}
