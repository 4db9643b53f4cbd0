/* Frames and notes. */
#pragma once

#include "draw/figure.h"

#define FB_FRAME_TITLE 30.0
#define FB_BOX_MIN_WIDTH 80.0
#define FB_BOX_MIN_HEIGHT 40.0

/* What wires go round: a note, or the title of a frame. */
FbRect fb_box_text_rect (FbBox box, FbBoxKind kind);
FbRect fb_box_corner (FbRect rect);
/* A frame around @content, with room for its title and for the captions of groups. */
FbRect fb_frame_around (FbRect content);
/* Draws those of @graph that reach into @area. */
void fb_boxes_draw (FbGraph *graph, FbPen *pen, FbRect area, FbDetail detail);
/* The ring and the handle of a selected one. */
void fb_box_draw_selection (FbRect rect, FbPen *pen);
