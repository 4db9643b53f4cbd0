#include "support/support.h"
#include "tensor/file.h"
#include "tensor/fill.h"
#include "tensor/tests.h"

#include <sys/stat.h>
#include <unistd.h>

static char *
fixture (const char *name)
{
  g_autofree char *relative = g_strconcat ("tests/tensor/files/", name, NULL);

  return fb_test_source (relative);
}

static FbTensor *
load (const char *path, const char *key, const char *type)
{
  g_autoptr (GError) error = NULL;
  FbTensor *tensor = fb_tensor_file_load (path, key, &error);
  FbType listed;

  g_assert_no_error (error);
  g_assert_true (fb_tensor_file_type (path, key, &listed, NULL));

  g_autofree char *found = fb_type_format (&tensor->type), *promised = fb_type_format (&listed);
  g_assert_cmpstr (found, ==, type);
  g_assert_cmpstr (promised, ==, type);
  return tensor;
}

static void
assert_refused (const char *path, const char *key, const char *words)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (fb_tensor_file_load (path, key, &error));
  fb_assert_contains (error->message, path);
  fb_assert_contains (error->message, words);
}

static void
test_written_elsewhere (void)
{
  static const struct {
    const char *file, *key, *type;
    int first; /* the values count up from it */
  } cases[] = {
    { "version1.npy", NULL, "f32 [2, 3, 4]", -5 },
    { "version2.npy", NULL, "f32 [2, 3, 4]", -5 },
    { "version3.npy", NULL, "f32 [2, 3, 4]", -5 },
    { "fortran.npy", NULL, "f64 [2, 3, 4]", -5 },
    { "scalar.npy", NULL, "f32 [1]", -5 },
    { "stored.npz", NULL, "f32 [2, 3, 4]", -5 },
    { "compressed.npz", "<f2", "f16 [2, 3, 4]", -5 },
    { "compressed.npz", ">f2", "f16 [2, 3, 4]", -5 },
    { "compressed.npz", ">f8", "f64 [2, 3, 4]", -5 },
    { "compressed.npz", "i1", "i8 [2, 3, 4]", -5 },
    { "compressed.npz", "<i2", "i32 [2, 3, 4]", -5 },
    { "compressed.npz", ">i2", "i32 [2, 3, 4]", -5 },
    { "compressed.npz", ">i4", "i32 [2, 3, 4]", -5 },
    { "compressed.npz", ">i8", "i64 [2, 3, 4]", -5 },
    { "compressed.npz", "u1", "u8 [2, 3, 4]", 0 },
    { "compressed.npz", ">u2", "i32 [2, 3, 4]", 0 },
    { "compressed.npz", ">u4", "i64 [2, 3, 4]", 0 },
    { "compressed.npz", "<u8", "i64 [2, 3, 4]", 0 },
    { "compressed.npz", "größe/重み", "f32 [2, 3, 4]", -5 },
    { "torch.safetensors", "bf16", "bf16 [2, 3, 4]", -5 },
    { "torch.safetensors", "e4m3", "f8e4m3 [3, 4]", -5 },
    { "torch.safetensors", "e5m2", "f8e5m2 [3, 4]", -5 },
    { "torch.safetensors", "i16", "i32 [2, 3, 4]", -5 },
    { "torch.safetensors", "scalar", "f32 [1]", -5 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *path = fixture (cases[i].file);
    g_autoptr (FbTensor) tensor = load (path, cases[i].key, cases[i].type);

    for (int at = 0; at < fb_type_count (&tensor->type); at++)
      g_assert_cmpfloat (fb_tensor_get (tensor, at), ==, cases[i].first + at);
  }
}

static void
test_pictures (void)
{
  g_autofree char *rgb_path = fixture ("rgb.png"), *grey_path = fixture ("grey.png"),
                  *flat_path = fixture ("flat.jpg");
  g_autoptr (FbTensor) rgb = load (rgb_path, NULL, "f32 [1, 3, 2, 3]");
  g_autoptr (FbTensor) grey = load (grey_path, NULL, "f32 [1, 1, 3, 4]");
  g_autoptr (FbTensor) flat = load (flat_path, NULL, "f32 [1, 3, 8, 16]");
  g_autofree char *path = fb_test_path ("again.PNG");

  for (int i = 0; i < 18; i++) {
    int channel = i / 6, pixel = i % 6;

    g_assert_cmpfloat (fb_tensor_get (rgb, i), ==, (pixel * 4 + channel) * 10 / 255.0F);
  }
  g_assert_cmpfloat (fb_tensor_get (grey, 11), ==, 110 / 255.0F);
  g_assert_cmpfloat_with_epsilon (fb_tensor_get (flat, 128), 100 / 255.0, 0.01);

  g_assert_true (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ rgb }, 1, NULL));
  g_autoptr (FbTensor) again = load (path, NULL, "f32 [1, 3, 2, 3]");
  g_assert_cmpmem (again->data, 72, rgb->data, 72);
}

static void
test_listing (void)
{
  g_autofree char *path = fixture ("compressed.npz"), *pickle = fixture ("pickle.pt");
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, NULL);
  const FbTensorEntry *first = entries->pdata[0], *complex = entries->pdata[18];

  g_assert_cmpuint (entries->len, ==, 23);
  g_assert_cmpstr (first->key, ==, "<f2");
  g_assert_cmpint (fb_type_count (&first->type), ==, 24);
  fb_assert_contains (complex->problem, "complex");

  assert_refused (path, NULL, "23 tensors");
  assert_refused (path, "bol", "The nearest is \"bool\"");
  assert_refused (path, "objects", "allow_pickle=True");
  assert_refused (path, "records", "records");
  assert_refused (path, "empty", "extent 0");
  assert_refused (path, "huge", "9223372036854775808");

  g_autofree char *line = g_strdup_printf ("torch.load(\"%s\", weights_only=True)", pickle);
  assert_refused (pickle, NULL, line);
}

static void
test_saving (void)
{
  const char *keys[FB_N_DTYPES];
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  FbFill fill = { .kind = FB_FILL_RANGE, .start = { 0, 1 }, .step = { 1, 1 } };

  for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++) {
    FbType type = { dtype, 2, { 3, 3 }, { 1, 5 } };

    keys[dtype] = dtype ? fb_dtype_name (dtype) : "größe \"1\"";
    g_ptr_array_add (tensors, fb_fill_make (&fill, &type, NULL));
  }
  for (int numpy = 0; numpy < 2; numpy++) {
    g_autofree char *path = fb_test_path (numpy ? "all.npz" : "all.safetensors");

    g_assert_true (
      fb_tensor_file_save (path, keys, (const FbTensor **)tensors->pdata, FB_N_DTYPES, NULL));
    for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++) {
      FbDtype saved = dtype == FB_F8E8M0 && !numpy ? dtype : fb_dtype_unpacked (dtype);
      gboolean widened = numpy && (saved == FB_BF16 || fb_dtype_is_fp8 (saved));
      g_autofree char *type =
        g_strconcat (fb_dtype_name (widened ? FB_F32 : saved), " [3, 3]", NULL);
      g_autoptr (FbTensor) back = load (path, keys[dtype], type);

      for (int i = 0; i < 9; i++)
        g_assert_cmpfloat (fb_tensor_get (back, i), ==,
                           fb_dtype_is_storage (dtype) ? fb_tensor_get (tensors->pdata[dtype], i)
                           : dtype == FB_BOOL          ? i > 0
                                                       : i);
    }
  }
}

static void
test_saves_as_numpy_does (void)
{
  g_autofree char *source = fixture ("version1.npy"), *path = fb_test_path ("x.npy");
  g_autoptr (FbTensor) tensor = load (source, NULL, "f32 [2, 3, 4]");
  g_autofree char *ours = NULL, *theirs = NULL;
  gsize our_size, their_size;

  g_assert_true (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ tensor }, 1, NULL));
  g_file_get_contents (path, &ours, &our_size, NULL);
  g_file_get_contents (source, &theirs, &their_size, NULL);
  g_assert_cmpmem (ours, our_size, theirs, their_size);
}

static void
test_failed_save (void)
{
  g_autofree char *source = fixture ("version1.npy"), *path = fb_test_write ("old.png", "old", -1);
  g_autoptr (FbTensor) tensor = load (source, NULL, "f32 [2, 3, 4]");
  g_autoptr (GError) error = NULL;

  g_assert_false (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ tensor }, 1, &error));
  fb_assert_contains (error->message, "[2, 3, 4]");

  g_autofree char *kept = fb_test_read (path);
  g_assert_cmpstr (kept, ==, "old");
}

static void
test_save_through_link (void)
{
  g_autofree char *source = fixture ("scalar.npy"), *target = fb_test_write ("target", "old", -1);
  g_autofree char *path = fb_test_path ("link.npy");
  g_autoptr (FbTensor) tensor = load (source, NULL, "f32 [1]");

  g_assert_cmpint (symlink (target, path), ==, 0);
  g_assert_true (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ tensor }, 1, NULL));
  fb_tensor_free (load (target, NULL, "f32 [1]"));
}

static char *
write_with_header (const char *lead, int length_size, const char *header, int data_size)
{
  g_autoptr (GString) file = g_string_new (NULL);
  guint64 length = strlen (header);

  g_string_append_len (file, lead, *lead ? 8 : 0);
  g_string_append_len (file, (const char *)&length, length_size);
  g_string_append_printf (file, "%s%*s", header, data_size, "");
  return fb_test_write ("lie", file->str, (gssize)file->len);
}

static void
test_lying_headers (void)
{
  static const char *const npy[][2] = {
    { "(100000, 100000)", "40000000000 bytes, but 8 follow" },
    { "(1,)", "4 bytes, but 8 follow" },
    { "(99999999999999999999, 2)", "2^40" },
    { "(-2,)", "extent -2" },
    { "(1, 1, 1, 1, 1, 1, 1, 1, 2)", "9 axes" },
    { "(2, x)", "shape" },
  };
  static const char *const safetensors[][2] = {
    { "[2], \"data_offsets\": [4, 12]", "4 bytes past the end" },
    { "[3], \"data_offsets\": [0, 8]", "12 bytes" },
    { "[2], \"data_offsets\": [-8, 0]", "data_offsets" },
    { "[2],", "damaged" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (npy); i++) {
    g_autofree char *header =
      g_strdup_printf ("{'descr': '<f4', 'fortran_order': False, 'shape': %s}", npy[i][0]);
    g_autofree char *path = write_with_header ("\x93NUMPY\1\0", 2, header, 8);

    assert_refused (path, NULL, npy[i][1]);
  }
  for (guint i = 0; i < G_N_ELEMENTS (safetensors); i++) {
    g_autofree char *header =
      g_strdup_printf ("{\"x\": {\"dtype\": \"F32\", \"shape\": %s}}", safetensors[i][0]);
    g_autofree char *path = write_with_header ("", 8, header, 8);

    assert_refused (path, NULL, safetensors[i][1]);
  }
}

static void
test_cut_short (void)
{
  static const char *const cases[][2] = {
    { "version2.npy" }, { "stored.npz" }, { "torch.safetensors", "e5m2" },
    { "rgb.png" },      { "flat.jpg" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *source = fixture (cases[i][0]), *bytes = NULL;
    gsize size;

    g_file_get_contents (source, &bytes, &size, NULL);

    g_autofree char *path = fb_test_write ("cut", bytes, (gssize)size);
    for (gssize left = (gssize)size - 13; left >= 0; left -= 5) {
      g_assert_cmpint (truncate (path, left), ==, 0);
      assert_refused (path, cases[i][1], "");
    }
  }
}

static void
test_damaged_archives (void)
{
  g_autofree char *source = fixture ("stored.npz"), *bytes = NULL;
  gsize size;

  g_file_get_contents (source, &bytes, &size, NULL);

  char *array = memmem (bytes, size, "\x93NUMPY", 6);
  array[130] ^= 1;
  g_autofree char *flipped = fb_test_write ("flipped.npz", bytes, (gssize)size);
  assert_refused (flipped, NULL, "damaged");

  /* NumPy gives the sizes in the 16 bytes before the data, and the directory repeats them. */
  char *directory = memmem (bytes, size, "PK\1\2", 4);
  memcpy (array - 16, &(guint64){ 4000000000 }, 8);
  memcpy (directory + 24, &(guint32){ 4000000000 }, 4);
  g_autofree char *bomb = fb_test_write ("bomb.npz", bytes, (gssize)size);
  assert_refused (bomb, NULL, "would expand to 4000000000 bytes");
}

static void
test_no_tensor_file (void)
{
  g_autofree char *fifo = fb_test_path ("fifo"), *missing = fb_test_path ("missing");
  g_autofree char *empty = fb_test_write ("empty", "", 0),
                  *text = fb_test_write ("text", "1,2,3\n", -1);

  g_assert_cmpint (mkfifo (fifo, 0600), ==, 0);
  assert_refused (fifo, NULL, "no regular file");
  assert_refused (fb_test_folder (), NULL, "folder");
  assert_refused (missing, NULL, "No such file");
  assert_refused (empty, NULL, "is empty");
  assert_refused (text, NULL, "no .npy");
}

static void
test_maps_one_tensor (void)
{
  const char *header =
    "{\"big\": {\"dtype\": \"U8\", \"shape\": [10000000000], \"data_offsets\": [0, 10000000000]},"
    "\"x\": {\"dtype\": \"U8\", \"shape\": [4], \"data_offsets\": [10000000000, 10000000004]}}";
  g_autofree char *path = write_with_header ("", 8, header, 0);

  g_assert_cmpint (truncate (path, (off_t)(8 + strlen (header) + 10000000004)), ==, 0);

  g_autoptr (FbTensor) tensor = load (path, "x", "u8 [4]");
  g_assert_cmpfloat (fb_tensor_get (tensor, 3), ==, 0);
  g_assert_cmpuint (g_bytes_get_size (tensor->owner), <=, sysconf (_SC_PAGESIZE) + 4);
}

static void
test_fill (void)
{
  g_auto (FbFill) fill = { .kind = FB_FILL_FILE, .path = fixture ("fortran.npy") };
  FbType padded = FB_TYPE (FB_BF16, 1, 2, 3, 1, 4), wrong = FB_TYPE (FB_F32, 6, 4);
  g_autoptr (FbTensor) tensor = fb_fill_make (&fill, &padded, NULL);
  g_autoptr (GError) error = NULL;

  g_assert_true (fb_type_equal (&tensor->type, &padded));
  g_assert_cmpfloat (fb_tensor_get (tensor, 7), ==, 2);
  g_assert_null (fb_fill_make (&fill, &wrong, &error));
  fb_assert_contains (error->message, "is [2, 3, 4], but the input is [6, 4]");
}

void
add_file_tests (void)
{
  g_test_add_func ("/files/written-elsewhere", test_written_elsewhere);
  g_test_add_func ("/files/pictures", test_pictures);
  g_test_add_func ("/files/listing", test_listing);
  g_test_add_func ("/files/saving", test_saving);
  g_test_add_func ("/files/saves-as-numpy-does", test_saves_as_numpy_does);
  g_test_add_func ("/files/failed-save", test_failed_save);
  g_test_add_func ("/files/save-through-link", test_save_through_link);
  g_test_add_func ("/files/lying-headers", test_lying_headers);
  g_test_add_func ("/files/cut-short", test_cut_short);
  g_test_add_func ("/files/damaged-archives", test_damaged_archives);
  g_test_add_func ("/files/no-tensor-file", test_no_tensor_file);
  g_test_add_func ("/files/maps-one-tensor", test_maps_one_tensor);
  g_test_add_func ("/files/fill", test_fill);
}
