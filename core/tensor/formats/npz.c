#include "tensor/formats/formats.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#define MAX_MEMBERS 100000
/* Deflate, the only compression that NumPy uses, cannot do better. */
#define MAX_RATIO 1032
/* Before a member's data: the fixed part, and that with a name and extra fields. */
#define LOCAL_HEADER 30
#define MAX_LOCAL_HEADER 8192

typedef struct {
  struct archive *archive;
  struct archive_entry *member;
  gint64 size;
  /* libarchive passes names through the thread's character set, so that must be UTF-8. */
  locale_t utf8, before;
} Zip;

static void
zip_init (Zip *zip, struct archive *archive)
{
  zip->archive = archive;
  zip->utf8 = newlocale (LC_CTYPE_MASK, "C.UTF-8", NULL);
  zip->before = uselocale (zip->utf8);
}

static void
zip_clear (Zip *zip)
{
  archive_free (zip->archive);
  uselocale (zip->before);
  if (zip->utf8)
    freelocale (zip->utf8);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Zip, zip_clear)

static gboolean
damaged (Zip *zip, GError **error)
{
  const char *why = archive_error_string (zip->archive);
  g_autofree char *text = g_utf8_make_valid (why ? why : "it ends early", -1);

  return fb_fail (error, FB_ERROR_INVALID, "the archive is damaged or cut short (%s)",
                  g_strchomp (text));
}

/* With a @start of -1 it goes by the archive's directory, so that passing over a member unpacks
 * nothing. Else it reads on from the member whose header is there. */
static gboolean
zip_open (Zip *zip, FbSource *source, gint64 start, GError **error)
{
  zip_init (zip, archive_read_new ());
  zip->size = source->size;
  if (start < 0)
    archive_read_support_format_zip_seekable (zip->archive);
  else
    archive_read_support_format_zip_streamable (zip->archive);
  lseek (fileno (source->stream), MAX (start, 0), SEEK_SET);
  if (archive_read_open_fd (zip->archive, fileno (source->stream), 1 << 14) != ARCHIVE_OK)
    return damaged (zip, error);
  return TRUE;
}

/* The next member's key. NULL at the end, and on an error. */
static char *
zip_next (Zip *zip, GError **error)
{
  int status = archive_read_next_header (zip->archive, &zip->member);

  if (status == ARCHIVE_EOF)
    return NULL;
  if (status < ARCHIVE_WARN || !archive_entry_pathname (zip->member)) {
    damaged (zip, error);
    return NULL;
  }

  const char *name = archive_entry_pathname (zip->member);
  return g_utf8_make_valid (name,
                            (gssize)strlen (name) - (g_str_has_suffix (name, ".npy") ? 4 : 0));
}

static gboolean
zip_read (gpointer from, void *to, gsize size, GError **error)
{
  Zip *zip = from;

  for (gsize done = 0; done < size;) {
    la_ssize_t got = archive_read_data (zip->archive, (char *)to + done, size - done);

    if (got <= 0)
      return damaged (zip, error);
    done += got;
  }
  return TRUE;
}

static gboolean
read_header (Zip *zip, gint64 size, FbNpyHeader *header, GError **error)
{
  if (size < 0 || size / MAX_RATIO > zip->size)
    return fb_fail (error, FB_ERROR_INVALID,
                    "it would expand to %" G_GINT64_FORMAT
                    " bytes from an archive of %" G_GINT64_FORMAT ", which no .npz does",
                    size, zip->size);
  return fb_npy_read_header (zip_read, zip, size, header, error);
}

/* libarchive cannot go back to a member, and tells only where the data of this one starts. Its
 * header ends there, and holds its own length. -1 if there is none. */
static gint64
find_local_header (Zip *zip, FbSource *source)
{
  guint8 bytes[MAX_LOCAL_HEADER];
  gint64 end = archive_filter_bytes (zip->archive, 0), start = MAX (end - MAX_LOCAL_HEADER, 0);
  gint64 length = pread (fileno (source->stream), bytes, end - start, start);

  for (gint64 at = length - LOCAL_HEADER; at >= 0; at--) {
    const guint8 *header = bytes + at;
    int name = header[26] | header[27] << 8, extra = header[28] | header[29] << 8;

    if (memcmp (header, "PK\3\4", 4) == 0 && at + LOCAL_HEADER + name + extra == length)
      return start + at;
  }
  return -1;
}

static gboolean
npz_list (FbSource *source, GPtrArray *entries, GError **error)
{
  g_auto (Zip) zip = { 0 };
  GError *failure = NULL;

  if (!zip_open (&zip, source, -1, error))
    return FALSE;
  for (char *name; (name = zip_next (&zip, &failure));) {
    g_autofree char *key = name;
    FbNpyHeader header = { 0 };
    GError *problem = NULL;

    if (g_str_has_suffix (key, "data.pkl"))
      return fb_refuse_torch_pickle (error);
    if (entries->len == MAX_MEMBERS)
      return fb_fail (error, FB_ERROR_INVALID, "it has more than %d members", MAX_MEMBERS);

    gint64 start = find_local_header (&zip, source), size = archive_entry_size (zip.member);
    read_header (&zip, size, &header, &problem);

    FbTensorEntry *entry = fb_entries_add (entries, key, &header.type, problem);
    entry->start = start;
    entry->size = size;
  }
  if (failure)
    g_propagate_error (error, failure);
  return !failure;
}

static FbTensor *
load_member (Zip *zip, gint64 size, GError **error)
{
  FbNpyHeader header = { 0 };
  char extra;

  if (!read_header (zip, size, &header, error))
    return NULL;

  g_autoptr (FbTensor) tensor =
    fb_read_elements (zip_read, zip, header.encoding, &header.type, error);

  /* Reaching the end is what checks the sum. */
  if (tensor && archive_read_data (zip->archive, &extra, 1) != 0) {
    damaged (zip, error);
    return NULL;
  }
  return g_steal_pointer (&tensor);
}

static FbTensor *
npz_load (FbSource *source, const FbTensorEntry *entry, GError **error)
{
  g_auto (Zip) zip = { 0 };

  if (!zip_open (&zip, source, entry->start, error))
    return NULL;
  for (char *name; (name = zip_next (&zip, NULL));) {
    g_autofree char *key = name;

    if (g_str_equal (key, entry->key))
      return load_member (&zip, entry->size, error);
  }
  damaged (&zip, error);
  return NULL;
}

const FbReader fb_npz_reader = { npz_list, npz_load };

static gboolean
write_member (Zip *zip, const char *key, const GString *header, const FbTensor *data)
{
  g_autofree char *name = g_strconcat (key, ".npy", NULL);
  struct archive_entry *member = archive_entry_new ();
  gint64 size = fb_type_span (&data->type);

  archive_entry_set_pathname (member, name);
  archive_entry_set_mode (member, AE_IFREG | 0644);
  archive_entry_set_size (member, (gint64)header->len + size);

  gboolean ok = archive_write_header (zip->archive, member) >= ARCHIVE_WARN
                && archive_write_data (zip->archive, header->str, header->len) > 0;

  archive_entry_free (member);
  for (gint64 done = 0, step = 1 << 24; ok && done < size; done += step)
    ok = archive_write_data (zip->archive, data->data + done, MIN (step, size - done)) > 0;
  return ok;
}

gboolean
fb_npz_write (FILE *stream, const char *const *keys, const FbTensor *const *tensors,
              guint n_tensors, GError **error)
{
  g_auto (Zip) zip = { 0 };

  zip_init (&zip, archive_write_new ());
  archive_write_set_format_zip (zip.archive);
  archive_write_zip_set_compression_store (zip.archive);
  archive_write_set_bytes_in_last_block (zip.archive, 1);

  gboolean ok = archive_write_open_FILE (zip.archive, stream) == ARCHIVE_OK;

  for (guint i = 0; ok && i < n_tensors; i++) {
    g_autoptr (GString) header = g_string_new (NULL);
    g_autoptr (FbTensor) data = fb_npy_prepare (tensors[i], header, error);

    if (!data)
      return FALSE;
    ok = write_member (&zip, keys[i], header, data);
  }
  if (!ok || archive_write_close (zip.archive) != ARCHIVE_OK)
    return fb_fail (error, FB_ERROR_INVALID, "%s", g_strerror (archive_errno (zip.archive)));
  return TRUE;
}
