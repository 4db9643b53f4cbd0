#include "tensor/formats/formats.h"

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <math.h>

/* A small file can claim any size, and decoders allocate before they read. */
#define MAX_PIXELS ((gint64)1 << 27)

static gint64
big_endian (const guint8 *bytes, int size)
{
  gint64 value = 0;

  for (int i = 0; i < size; i++)
    value = value << 8 | bytes[i];
  return value;
}

typedef struct {
  gint64 shape[4]; /* [1, C, H, W] as stored */
  int bits, orientation;
} Header;

/* gdk-pixbuf turns grey into RGB and 16 bits into 8, and does not tell, so these two read the
 * header. */
static gboolean
read_png_header (FILE *stream, Header *header, GError **error)
{
  static const int channels_of_colour_type[8] = { 1, 3, 3, 3, 2, 3, 4, 3 };
  guint8 bytes[26];

  if (!fb_read_stream (stream, bytes, sizeof bytes, error))
    return FALSE;
  header->shape[1] = channels_of_colour_type[bytes[25] & 7];
  header->shape[2] = big_endian (bytes + 20, 4);
  header->shape[3] = big_endian (bytes + 16, 4);
  header->bits = MAX (bytes[24], 8);

  for (gint64 at = 8; fseeko (stream, at, SEEK_SET) == 0 && fread (bytes, 8, 1, stream) == 1
                      && memcmp (bytes + 4, "IDAT", 4) != 0;
       at += 12 + big_endian (bytes, 4))
    if (memcmp (bytes + 4, "eXIf", 4) == 0)
      header->orientation = fb_exif_read_orientation (stream, at + 8);
  return TRUE;
}

static gboolean
read_jpeg_header (FILE *stream, Header *header, GError **error)
{
  guint8 segment[10];

  for (gint64 at = 2;; at += segment[1] == 0xff ? 1 : 2 + big_endian (segment + 2, 2)) {
    fseeko (stream, at, SEEK_SET);
    if (!fb_read_stream (stream, segment, sizeof segment, error))
      return FALSE;
    if (segment[0] != 0xff || at > 1 << 24)
      return fb_fail (error, FB_ERROR_INVALID, "its JPEG header is damaged");
    if (segment[1] == 0xe1 && memcmp (segment + 4, "Exif\0", 6) == 0)
      header->orientation = fb_exif_read_orientation (stream, at + (gint64)sizeof segment);
    /* The markers that start a frame. */
    if (segment[1] >> 4 == 0xc && (segment[1] == 0xc0 || segment[1] & 3))
      break;
  }
  header->shape[1] = segment[9] == 1 ? 1 : 3;
  header->shape[2] = big_endian (segment + 5, 2);
  header->shape[3] = big_endian (segment + 7, 2);
  return TRUE;
}

/* Orientations 5 to 8 lie on their side. */
static FbType
turned (const FbType *type, int orientation)
{
  const gint64 *shape = type->shape;
  return orientation < 5 ? *type : FB_TYPE (type->dtype, 1, shape[1], shape[3], shape[2]);
}

static gboolean
is_jpeg (FILE *stream)
{
  return ungetc (getc (stream), stream) == 0xff;
}

static gboolean
picture_list (FbSource *source, GPtrArray *entries, GError **error)
{
  Header header = { { 1 }, 8, 1 };
  const gint64 *shape = header.shape;
  FbType type;

  if (!(is_jpeg (source->stream) ? read_jpeg_header : read_png_header) (source->stream, &header,
                                                                        error)
      || !fb_stored_type (FB_F32, 4, shape, &type, error))
    return FALSE;
  if (shape[2] * shape[3] > MAX_PIXELS)
    return fb_fail (error, FB_ERROR_INVALID,
                    "it is %" G_GINT64_FORMAT " by %" G_GINT64_FORMAT
                    " pixels, and the most is 2^27 in all",
                    shape[3], shape[2]);
  type = turned (&type, header.orientation);

  FbTensorEntry *entry = fb_entries_add (entries, NULL, &type, NULL);
  entry->picture.bits = header.bits;
  entry->picture.orientation = header.orientation;
  return TRUE;
}

void
fb_picture_adapt (FbTensorEntry *entry, const FbType *wanted)
{
  FbType stored = turned (&entry->type, entry->picture.orientation);

  if (wanted->rank > 0 && !fb_tensor_file_fits (&entry->type, wanted)
      && fb_tensor_file_fits (&stored, wanted)) {
    entry->type = stored;
    entry->picture.orientation = 1;
  }
  if (!fb_dtype_is_float (wanted->dtype))
    entry->type.dtype = FB_U8;
}

static GdkPixbuf *
decode (FbSource *source, GError **error)
{
  gboolean jpeg = is_jpeg (source->stream), ended = FALSE, ok = TRUE;
  g_autoptr (GError) failure = NULL;
  g_autoptr (GdkPixbufLoader) loader =
    gdk_pixbuf_loader_new_with_type (jpeg ? "jpeg" : "png", &failure);
  const char *end = jpeg ? "\xff\xd9" : "IEND";
  guint8 chunk[1 << 14];

  for (gsize got; loader && ok && (got = fread (chunk, 1, sizeof chunk, source->stream));)
    ok = gdk_pixbuf_loader_write (loader, chunk, got, &failure);

  /* The loader fills in a picture that is cut short, so its closing marker is looked for too. */
  fseeko (source->stream, MAX (0, source->size - (gint64)sizeof chunk), SEEK_SET);
  ended = memmem (chunk, fread (chunk, 1, sizeof chunk, source->stream), end, strlen (end)) != NULL;

  if (loader && ok && gdk_pixbuf_loader_close (loader, &failure) && ended
      && gdk_pixbuf_loader_get_pixbuf (loader))
    return g_object_ref (gdk_pixbuf_loader_get_pixbuf (loader));
  fb_fail (error, FB_ERROR_INVALID, "the picture cannot be read: %s",
           failure ? failure->message : "it is cut short");
  return NULL;
}

static FbTensor *
picture_load (FbSource *source, const FbTensorEntry *entry, GError **error)
{
  g_autoptr (GdkPixbuf) pixbuf = decode (source, error);
  int orientation = entry->picture.orientation;
  FbType stored = turned (&entry->type, orientation);
  const gint64 *shape = stored.shape;

  if (!pixbuf)
    return NULL;

  int step = gdk_pixbuf_get_n_channels (pixbuf), pitch = gdk_pixbuf_get_rowstride (pixbuf);
  if (gdk_pixbuf_get_height (pixbuf) != shape[2] || gdk_pixbuf_get_width (pixbuf) != shape[3]
      || (shape[1] % 2 == 0 && step < 4)) {
    fb_fail (error, FB_ERROR_INVALID, "the picture is not of the size that its header gives");
    return NULL;
  }

  FbTensor *tensor = fb_tensor_new (&entry->type, error);
  if (!tensor)
    return NULL;

  /* Where the upright picture starts among the stored pixels, and its steps down and across. */
  gboolean from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  gboolean from_bottom =
    orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const guint8 *corner = gdk_pixbuf_read_pixels (pixbuf) + (from_right ? (shape[3] - 1) * step : 0)
                         + (from_bottom ? (shape[2] - 1) * pitch : 0);
  gint64 by_row = from_bottom ? -pitch : pitch, by_column = from_right ? -step : step;
  gint64 down = orientation < 5 ? by_row : by_column, across = orientation < 5 ? by_column : by_row;

  for (gint64 channel = 0, at = 0; channel < shape[1]; channel++) {
    const guint8 *plane = corner + (shape[1] == 2 ? 3 * channel : channel);

    for (gint64 y = 0; y < entry->type.shape[2]; y++)
      for (gint64 x = 0; x < entry->type.shape[3]; x++, at++)
        if (entry->type.dtype == FB_U8)
          tensor->data[at] = plane[y * down + x * across];
        else
          ((float *)tensor->data)[at] = plane[y * down + x * across] / 255.0F;
  }
  return tensor;
}

const FbReader fb_picture_reader = { picture_list, picture_load };

static gboolean
put (const char *bytes, gsize size, GError **error, gpointer stream)
{
  fwrite (bytes, 1, size, stream);
  return TRUE;
}

static gboolean
write_picture (FILE *stream, const FbTensor *tensor, const char *format, GError **error)
{
  const FbType *type = &tensor->type;
  gint64 width = type->shape[type->rank - 1];
  gint64 height = type->rank > 1 ? type->shape[type->rank - 2] : 1;
  gint64 channels = type->rank > 2 ? type->shape[type->rank - 3] : 1;
  double unit = fb_dtype_is_float (type->dtype) || type->dtype == FB_BOOL ? 255 : 1;
  g_autoptr (GdkPixbuf) pixbuf = NULL;

  if (channels != 2 && channels <= 4 && channels * height * width == fb_type_count (type)
      && height * width <= MAX_PIXELS)
    pixbuf = gdk_pixbuf_new (GDK_COLORSPACE_RGB, channels == 4, 8, (int)width, (int)height);
  if (!pixbuf) {
    g_autofree char *shape = fb_type_format_shape (type);

    return fb_fail (error, FB_ERROR_INVALID,
                    "a picture is [C, H, W] with 1, 3 or 4 channels, but the tensor is %s", shape);
  }
  for (gint64 y = 0; y < height; y++) {
    guint8 *to = gdk_pixbuf_get_pixels (pixbuf) + y * gdk_pixbuf_get_rowstride (pixbuf);

    for (gint64 x = 0; x < width; x++)
      for (int channel = 0; channel < MAX (channels, 3); channel++) {
        double value = fb_tensor_get (tensor, (channel % channels * height + y) * width + x);

        *to++ = value > 0 ? (guint8)lrint (MIN (value * unit, 255)) : 0;
      }
  }
  return gdk_pixbuf_save_to_callback (pixbuf, put, stream, format, error,
                                      g_str_equal (format, "jpeg") ? "quality" : NULL, "95", NULL);
}

gboolean
fb_png_write (FILE *stream, const char *const *keys, const FbTensor *const *tensors,
              guint n_tensors, GError **error)
{
  return write_picture (stream, tensors[0], "png", error);
}

gboolean
fb_jpeg_write (FILE *stream, const char *const *keys, const FbTensor *const *tensors,
               guint n_tensors, GError **error)
{
  return write_picture (stream, tensors[0], "jpeg", error);
}
