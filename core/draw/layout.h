/* Automatic layout: columns in the order of the data's flow, with few crossings and straight wires.
 * These move figures alone; the caller makes edits of that, if it wants any. */
#pragma once

#include "draw/scene.h"

/* Arranges @figures, of FbFigure, with the top left corner of the whole at @corner. Wires to other
 * figures take no part. */
void fb_layout (FbScene *scene, GPtrArray *figures, FbPoint corner);
/* Arranges the figures of the nodes that have no position, below all others. */
void fb_layout_unplaced (FbScene *scene);
/* The nearest place to @rect, above or below it, that no figure takes but @except and those afloat.
 */
FbPoint fb_layout_find_room (FbScene *scene, FbRect rect, const FbFigure *except);
/* How far to the right of @figure's left edge the next column starts. It leaves the type written
 * there room to grow by a digit or two. */
double fb_layout_stride (const FbFigure *figure);
/* Whether @node is one of many outputs that read from inside one instance. */
gboolean fb_layout_sets_apart (const FbNode *node);
