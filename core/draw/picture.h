/* A whole graph as a picture, drawn as the canvas draws it. */
#pragma once

#include "graph/graph.h"

#include <cairo.h>

typedef struct _FbPicture FbPicture;

/* Nodes without a position are laid out in the picture alone. @graph must outlive it unchanged. */
FbPicture *fb_picture_new (FbGraph *graph);
/* The same, and under it each definition that it uses, with a heading. */
FbPicture *fb_picture_new_with_blocks (FbGraph *graph);
void fb_picture_free (FbPicture *picture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbPicture, fb_picture_free)

/* With its margins, in the canvas's units, which are pixels at 100%. */
void fb_picture_get_size (FbPicture *picture, double *width, double *height);
/* Draws the background and the graph from (0, 0), with paths and text alone. */
void fb_picture_draw (FbPicture *picture, cairo_t *cr, gboolean dark);
/* The same with titles alone and bolder wires, for a preview too small to read. */
void fb_picture_draw_sketch (FbPicture *picture, cairo_t *cr, gboolean dark);
