/* The same as fuzz-onnx.c for a .pt2. A changed byte would fail the zip's checksum, so an input
 * that is no zip is put into one: it is the program, and has the weights' "config" as one more key.
 */
#include "fuzz.h"
#include "interop/pt2/pt2.h"
#include "models.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void
add_member (struct archive *zip, const char *name, const void *data, size_t size)
{
  struct archive_entry *entry = archive_entry_new ();

  archive_entry_set_pathname (entry, name);
  archive_entry_set_filetype (entry, AE_IFREG);
  archive_entry_set_size (entry, (gint64)size);
  archive_write_header (zip, entry);
  archive_write_data (zip, data, size);
  archive_entry_free (entry);
}

static void
wrap (int fd, const guint8 *data, size_t size)
{
  static const guint8 zeros[4096];
  struct archive *zip = archive_write_new ();

  archive_write_set_format_zip (zip);
  archive_write_zip_set_compression_store (zip);
  archive_write_open_fd (zip, fd);
  add_member (zip, "m/models/model.json", data, size);
  add_member (zip, "m/data/weights/model_weights_config.json", data, size);
  add_member (zip, "m/data/weights/zeros", zeros, sizeof zeros);
  add_member (zip, "m/data/weights/empty", zeros, 0);
  archive_write_free (zip);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  int fd = memfd_create ("pt2", MFD_CLOEXEC);

  if (size >= 2 && memcmp (data, "PK", 2) == 0)
    g_assert_cmpint (write (fd, data, size), ==, size);
  else
    wrap (fd, data, size);
  fb_fuzz_import_model (&fb_pt2_reader, fd);
  close (fd);
  return 0;
}
