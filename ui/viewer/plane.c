#include "viewer/plane.h"

static void
choose_axes (FbPlane *plane)
{
  int direction = FB_ACROSS;

  plane->axis[FB_DOWN] = FB_NO_AXIS;
  plane->axis[FB_ACROSS] = plane->type.rank - 1;
  for (int axis = plane->type.rank - 1; axis >= 0 && direction >= 0; axis--)
    if (plane->type.shape[axis] > 1 && axis != plane->channel_axis)
      plane->axis[direction--] = axis;
}

FbPlane
fb_plane_default (const FbType *type)
{
  FbPlane plane = { .type = *type, .channel_axis = FB_NO_AXIS };

  for (int axis = 0; axis < type->rank; axis++)
    plane.index[axis] = type->shape[axis] > 1 ? FB_ALL_INDICES : 0;
  choose_axes (&plane);
  return plane;
}

int
fb_plane_find_channels (const FbType *type)
{
  int channels = FB_NO_AXIS, longer = 0;

  for (int axis = 0; axis < type->rank; axis++) {
    longer += type->shape[axis] > 3;
    if (type->shape[axis] == 3)
      channels = axis;
  }
  return longer >= 2 ? channels : FB_NO_AXIS;
}

void
fb_plane_set_picture (FbPlane *plane, gboolean picture)
{
  plane->channel_axis = picture ? fb_plane_find_channels (&plane->type) : FB_NO_AXIS;
  choose_axes (plane);
}

void
fb_plane_set_axis (FbPlane *plane, FbDirection direction, int axis)
{
  if (plane->axis[!direction] == axis)
    plane->axis[!direction] = plane->axis[direction];
  if (plane->channel_axis == axis)
    plane->channel_axis = FB_NO_AXIS;
  plane->axis[direction] = axis;
}

gint64
fb_plane_extent (const FbPlane *plane, FbDirection direction)
{
  return plane->axis[direction] == FB_NO_AXIS ? 1 : plane->type.shape[plane->axis[direction]];
}

gboolean
fb_plane_is_free (const FbPlane *plane, int axis)
{
  return plane->type.shape[axis] > 1 && axis != plane->axis[FB_DOWN]
         && axis != plane->axis[FB_ACROSS] && axis != plane->channel_axis;
}

gboolean
fb_plane_is_exact (const FbPlane *plane)
{
  for (int axis = 0; axis < plane->type.rank; axis++)
    if (fb_plane_is_free (plane, axis) && plane->index[axis] == FB_ALL_INDICES)
      return FALSE;
  return TRUE;
}

FbRegion
fb_plane_region (const FbPlane *plane)
{
  FbRegion region = {
    .row_axis = plane->axis[FB_DOWN],
    .column_axis = plane->axis[FB_ACROSS],
    .rows = fb_plane_extent (plane, FB_DOWN),
    .columns = fb_plane_extent (plane, FB_ACROSS),
    .block_rows = 1,
    .block_columns = 1,
  };

  for (int axis = 0; axis < plane->type.rank; axis++)
    region.index[axis] = fb_plane_is_free (plane, axis) ? plane->index[axis] : 0;
  return region;
}

void
fb_plane_locate (FbPlane *plane, gint64 position, gint64 cell[2])
{
  fb_type_unravel (&plane->type, position, plane->index);
  for (int direction = 0; direction < 2; direction++)
    cell[direction] =
      plane->axis[direction] == FB_NO_AXIS ? 0 : plane->index[plane->axis[direction]];
}

char *
fb_plane_format_index (const FbPlane *plane, const gint64 cell[2], const gint64 size[2])
{
  GString *text = g_string_new ("[");

  for (int axis = 0; axis < plane->type.rank; axis++) {
    int direction = axis == plane->axis[FB_ACROSS];
    gboolean shown = axis == plane->axis[direction];
    gint64 first = shown ? cell[direction] : plane->index[axis];
    gint64 last = shown ? MIN (first + size[direction], plane->type.shape[axis]) - 1 : first;

    g_string_append (text, axis ? ", " : "");
    if (first == FB_ALL_INDICES || axis == plane->channel_axis)
      g_string_append_c (text, ':');
    else
      g_string_append_printf (text, "%" G_GINT64_FORMAT, first);
    if (last > first)
      g_string_append_printf (text, "…%" G_GINT64_FORMAT, last);
  }
  return g_string_free (g_string_append_c (text, ']'), FALSE);
}

char *
fb_format_position (const FbType *type, gint64 position)
{
  FbType index = *type;

  fb_type_unravel (type, position, index.shape);
  return fb_type_format_shape (&index);
}

FbPlane
fb_plane_translate (const FbPlane *plane, const FbType *type)
{
  FbPlane other = fb_plane_default (type);

  for (int axis = 0, twin = 0; axis < plane->type.rank; axis++) {
    if (plane->type.shape[axis] == 1)
      continue;
    while (type->shape[twin] == 1)
      twin++;
    other.index[twin] = plane->index[axis];
    for (int d = 0; d < 2; d++)
      other.axis[d] = plane->axis[d] == axis ? twin : other.axis[d];
    other.channel_axis = plane->channel_axis == axis ? twin : other.channel_axis;
    twin++;
  }
  return other;
}
