/* The orientation that a camera notes beside a picture. */
#include "tensor/formats/formats.h"

#define ORIENTATION_TAG 0x112
#define ENTRY_BYTES 12

static guint32
read_number (const guint8 *bytes, int size, gboolean is_big_endian)
{
  guint32 value = 0;

  for (int i = 0; i < size; i++)
    value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
  return value;
}

int
fb_exif_read_orientation (FILE *stream, gint64 start)
{
  guint8 bytes[ENTRY_BYTES];

  if (fseeko (stream, start, SEEK_SET) != 0 || fread (bytes, 8, 1, stream) != 1)
    return 1;

  gboolean big = bytes[0] == 'M';
  if (fseeko (stream, start + read_number (bytes + 4, 4, big), SEEK_SET) != 0
      || fread (bytes, 2, 1, stream) != 1)
    return 1;
  for (guint32 left = read_number (bytes, 2, big);
       left > 0 && fread (bytes, ENTRY_BYTES, 1, stream) == 1; left--)
    if (read_number (bytes, 2, big) == ORIENTATION_TAG) {
      guint32 orientation = read_number (bytes + 8, 2, big);
      return orientation >= 1 && orientation <= 8 ? (int)orientation : 1;
    }
  return 1;
}
