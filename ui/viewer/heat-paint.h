/* Draws a heat map from the tiles that have come. */
#pragma once

#include "viewer/chart.h"
#include "viewer/colours.h"
#include "viewer/viewport.h"

/* Around the cells: row numbers, column numbers and the colour bar. */
#define FB_HEAT_LEFT 46
#define FB_HEAT_TOP 16
#define FB_HEAT_RIGHT 78

typedef struct {
  FbRegion region;
  FbTensor *planes[3]; /* one, or red, green and blue */
  guint32 *colours;
} FbTile;

void fb_tile_clear (FbTile *tile);
/* The row-major position in @tile of the pixel that stands for @cell, or -1. */
gint64 fb_tile_find (const FbTile *tile, const gint64 cell[2]);

typedef struct {
  FbViewport view;
  FbColourScale scale;
  FbTile whole;     /* shows where @detail has yet to come */
  FbTile detail;    /* either may be empty */
  gint64 marked[2]; /* a cell to outline, or -1 */
  gboolean has_nan, has_inf;
} FbHeat;

/* @scale_factor is the screen's pixels to one of ours. */
void fb_heat_paint (const FbHeat *heat, const FbPlot *plot, int scale_factor);
/* An element's value in full or to @digits, and its bits in fields: "0 01111111 0000000". */
char *fb_format_element (const FbTensor *cells, gint64 position, int digits);
char *fb_format_bits (const FbTensor *cells, gint64 position);
