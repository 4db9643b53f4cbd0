/* The canvas, coloured by a figure of each node. */
#pragma once

#include "draw/paint.h"
#include "run/runner.h"

/* Over the figures that @painter has just painted. */
void fb_colouring_draw (FbRunner *runner, const FbPainter *painter, double zoom);
/* For the bottom edge of the canvas. It shows only while that is coloured. */
GtkWidget *fb_legend_new (FbRunner *runner);
