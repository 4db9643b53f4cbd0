/* Which two axes of a tensor a heat map shows, and where it stands along the others. */
#pragma once

#include "worker/client/handle.h"

typedef enum { FB_DOWN, FB_ACROSS } FbDirection;

typedef struct {
  FbType type;
  int axis[2];               /* by direction; FB_NO_AXIS if there is just one row */
  gint64 index[FB_MAX_RANK]; /* along the others, or FB_ALL_INDICES */
  int channel_axis;          /* that of red, green and blue, or FB_NO_AXIS for a heat map */
} FbPlane;

/* The last two axes longer than 1, and the worst along all the others. */
FbPlane fb_plane_default (const FbType *type);
/* An axis of extent 3 beside two longer ones, or FB_NO_AXIS. */
int fb_plane_find_channels (const FbType *type);
/* Makes it a picture or a heat map again, with the default axes for that. */
void fb_plane_set_picture (FbPlane *plane, gboolean picture);
/* If @axis runs in the other direction, the two change places. */
void fb_plane_set_axis (FbPlane *plane, FbDirection direction, int axis);
/* The same plane in a tensor whose shape differs by axes of extent 1. */
FbPlane fb_plane_translate (const FbPlane *plane, const FbType *type);

gint64 fb_plane_extent (const FbPlane *plane, FbDirection direction);
/* Whether @axis is one of the others, and longer than 1. */
gboolean fb_plane_is_free (const FbPlane *plane, int axis);
/* Whether each cell of the plane is one element. */
gboolean fb_plane_is_exact (const FbPlane *plane);
/* All of it, a cell to a pixel. */
FbRegion fb_plane_region (const FbPlane *plane);
/* Moves to the plane that holds the element at a row-major @position, and gives its @cell there. */
void fb_plane_locate (FbPlane *plane, gint64 position, gint64 cell[2]);
/* "[3, :, 128…159, 7]" for a block of @size cells from @cell on. */
char *fb_plane_format_index (const FbPlane *plane, const gint64 cell[2], const gint64 size[2]);
/* "[3, 0, 128, 7]" for a row-major @position. */
char *fb_format_position (const FbType *type, gint64 position);
