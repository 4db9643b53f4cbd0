/* A fusion group on the canvas: a tinted shape behind its nodes. See also draw/caption.h. */
#pragma once

#include "draw/scene.h"

typedef struct {
  GPtrArray *figures; /* of FbFigure; at least one */
  char *caption, *by;
  gboolean cut, stale, selected;
  gboolean crosses; /* the edge of a block, so that some of the group is not in view */
  int tag;          /* the caller's */

  /* As last drawn; empty if it was not. */
  FbRect caption_rect;
  FbRect cut_rect;
} FbOutline;

void fb_outline_free (FbOutline *outline);
gboolean fb_outline_has (const FbOutline *outline, const FbFigure *figure);
/* The leftmost of its figures. */
FbFigure *fb_outline_anchor (const FbOutline *outline);
FbRect fb_outline_bounds (const FbOutline *outline);
FbColor fb_outline_color (const FbOutline *outline, const FbTheme *theme);
/* The shape goes round the nodes and labels that are not the group's. */
void fb_outline_draw_shape (const FbOutline *outline, FbScene *scene, FbPen *pen);
