/* A fusion group on the canvas: a tinted shape behind its nodes, a caption, and marks where it is
 * cut from what follows. */
#pragma once

#include "draw/scene.h"

#define FB_OUTLINE_MARGIN 9.0
#define FB_CAPTION_HEIGHT 19.0

typedef struct {
  GPtrArray *figures; /* of FbFigure; at least one */
  char *caption, *by;
  gboolean cut, stale, selected;
  int tag;   /* the caller's */
  int level; /* how many captions lie under its own, above the same node */

  /* As last drawn; empty if it was not. */
  FbRect caption_rect;
  FbRect cut_rect;
} FbOutline;

void fb_outline_free (FbOutline *outline);
/* The leftmost of its figures, which carries the caption. */
FbFigure *fb_outline_anchor (const FbOutline *outline);
FbRect fb_outline_bounds (const FbOutline *outline);
/* @others, of FbFigure, are those in view. The shape goes round any that are not the group's. */
void fb_outline_draw_shape (const FbOutline *outline, FbScene *scene, GPtrArray *others,
                            FbPen *pen);
/* Here @others are of FbOutline. */
void fb_outline_draw_marks (FbOutline *outline, FbScene *scene, GPtrArray *others, FbPen *pen);
