/* Files as inputs read them: turned and deep pictures, and archives of many tensors. */
#include "support/support.h"
#include "tensor/file.h"
#include "tensor/fill.h"
#include "tensor/tests.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>

#define PNG_HEADER_BYTES 33

static FbTensor *
count_up (FbType type, int first)
{
  FbTensor *tensor = fb_tensor_new (&type, NULL);
  for (gint64 i = 0; i < fb_type_count (&type); i++)
    fb_tensor_set (tensor, i, (double)(first + i));
  return tensor;
}

/* A picture of the rows 0 1 2 and 3 4 5, with @bytes put in at @at. */
static char *
write_picture (const char *name, gssize at, const void *bytes, gsize size)
{
  g_autoptr (FbTensor) pixels = count_up (FB_TYPE (FB_U8, 2, 3), 0);
  g_autofree char *path = fb_test_path (name), *plain = NULL;
  gsize length;

  g_assert_true (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ pixels }, 1, NULL));
  g_assert_true (g_file_get_contents (path, &plain, &length, NULL));

  g_autoptr (GString) changed = g_string_new_len (plain, (gssize)length);
  g_string_insert_len (changed, at, bytes, (gssize)size);
  return fb_test_write (name, changed->str, (gssize)changed->len);
}

static char *
load_digits (const char *path, FbType wanted)
{
  g_autoptr (FbTensor) tensor = fb_tensor_file_load_for (path, NULL, &wanted, NULL);
  GString *digits = g_string_new (NULL);

  for (gint64 i = 0; i < 6; i++)
    g_string_append_printf (digits, "%s%d", i > 0 && i % tensor->type.shape[3] == 0 ? " " : "",
                            (int)fb_tensor_get (tensor, i));
  return g_string_free (digits, FALSE);
}

static void
test_orientations (void)
{
  static const char *const upright[] = { "012 345",  "210 543",  "543 210",  "345 012",
                                         "03 14 25", "30 41 52", "52 41 30", "25 14 03" };

  for (int i = 0; i < 8; i++) {
    char chunk[] = "\0\0\0\x16"
                   "eXIfII*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?\0\0\0crc.";
    chunk[26] = (char)(i + 1);
    g_autofree char *path = write_picture ("turned.png", PNG_HEADER_BYTES, chunk, sizeof chunk - 1);
    g_autofree char *unshaped = load_digits (path, (FbType){ FB_U8 });
    g_autofree char *as_stored = load_digits (path, FB_TYPE (FB_I32, 3, 2, 3));

    g_assert_cmpstr (unshaped, ==, upright[i]);
    g_assert_cmpstr (as_stored, ==, upright[i < 4 ? i : 0]);
  }

  static const char segment[] = "\xff\xe1\0\x1e"
                                "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0";
  g_autofree char *photo = write_picture ("photo.jpg", 2, segment, sizeof segment - 1);
  g_autoptr (FbTensor) loaded = fb_tensor_file_load (photo, NULL, NULL);
  g_autofree char *type = fb_type_format (&loaded->type);
  g_assert_cmpstr (type, ==, "f32 [1, 3, 3, 2]");
}

static void
test_deep_picture (void)
{
  g_autofree char *plain = write_picture ("plain.png", 0, "", 0);
  g_autofree char *deep = fb_test_source ("tests/tensor/files/deep.png");
  FbType wanted = { FB_F16 };
  g_autofree char *loss = fb_fill_describe_loss (&(FbFill){ FB_FILL_FILE, .path = deep }, &wanted);

  fb_assert_contains (loss, "16 bits");
  g_assert_null (fb_fill_describe_loss (&(FbFill){ FB_FILL_FILE, .path = plain }, &wanted));
}

static char *
write_archive (const char *name, int count, int first)
{
  g_autoptr (GPtrArray) keys = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  char *path = fb_test_path (name);

  for (int i = 0; i < count; i++) {
    g_ptr_array_add (keys, g_strdup_printf ("w%d", i));
    g_ptr_array_add (tensors, count_up (FB_TYPE (FB_F32, 3), first + i));
  }
  g_assert_true (fb_tensor_file_save (path, (const char *const *)keys->pdata,
                                      (const FbTensor *const *)tensors->pdata, count, NULL));
  return path;
}

/* Bytes that this process has read. */
static gint64
count_reads (void)
{
  g_autofree char *text = NULL;
  return g_file_get_contents ("/proc/self/io", &text, NULL, NULL)
           ? g_ascii_strtoll (text + strlen ("rchar: "), NULL, 10)
           : 0;
}

static gint64
cost_of_loading (const char *name, int count)
{
  g_autofree char *path = write_archive (name, count, 0);

  g_usleep (50000); /* The listing of a file that has just changed is not kept. */
  gint64 before = count_reads ();
  for (int i = count; i-- > 0;) {
    g_autofree char *key = g_strdup_printf ("w%d", i);
    g_autoptr (FbTensor) tensor = fb_tensor_file_load (path, key, NULL);
    g_assert_cmpfloat (fb_tensor_get (tensor, 2), ==, i + 2);
  }
  return count_reads () - before;
}

static void
test_loading_is_linear (void)
{
  static const char *const names[] = { "many.safetensors", "many.npz" };

  if (count_reads () == 0) {
    g_test_skip ("the kernel does not count reads");
    return;
  }
  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    g_assert_cmpint (cost_of_loading (names[i], 3000), <, 12 * cost_of_loading (names[i], 300));
}

static void
test_changed_archive (void)
{
  for (int round = 0; round < 3; round++) {
    g_autofree char *path = write_archive ("changed.safetensors", 4 - round, round);
    g_usleep (round == 0 ? 50000 : 0);

    g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, NULL);
    g_autoptr (FbTensor) tensor = fb_tensor_file_load (path, "w1", NULL);
    g_assert_cmpint (entries->len, ==, 4 - round);
    g_assert_cmpfloat (fb_tensor_get (tensor, 0), ==, 1 + round);
  }
}

/* The limit on a file's size ends the process in mid-write, as Ctrl+C would. */
static void
test_interrupted_save (void)
{
  if (g_test_subprocess ()) {
    g_autoptr (FbTensor) tensor = count_up (FB_TYPE (FB_F32, 100000), 0);
    setrlimit (RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 4096, 4096 });
    signal (SIGXFSZ, SIG_DFL);
    fb_tensor_file_save (g_getenv ("FB_TEST_TARGET"), NULL, (const FbTensor *[]){ tensor }, 1,
                         NULL);
    return;
  }

  g_autofree char *old = fb_test_write ("saved/y.npy", "old", -1);
  g_autofree char *folder = g_path_get_dirname (old);
  g_setenv ("FB_TEST_TARGET", old, TRUE);
  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
  g_test_trap_assert_failed ();

  g_autofree char *text = fb_test_read (old);
  g_assert_cmpstr (text, ==, "old");
  g_assert_no_errno (g_unlink (old));
  g_assert_no_errno (g_rmdir (folder));
}

void
add_input_tests (void)
{
  g_test_add_func ("/inputs/orientations", test_orientations);
  g_test_add_func ("/inputs/deep-picture", test_deep_picture);
  g_test_add_func ("/inputs/loading-is-linear", test_loading_is_linear);
  g_test_add_func ("/inputs/changed-archive", test_changed_archive);
  g_test_add_func ("/inputs/interrupted-save", test_interrupted_save);
}
