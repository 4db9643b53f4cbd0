/* What the figure of a block's instance has that others lack: a stack of cards if it is repeated,
 * its parameters and its time, and its definition while that is unfolded in place. */
#pragma once

#include "draw/figure.h"

/* "× 32", or NULL for any node but a repeat. */
char *fb_instance_format_passes (const FbNode *node);
/* "transformer_layer × 32". */
char *fb_instance_describe (const FbNode *node);
/* "7.0 B parameters", or NULL if it has none. */
char *fb_instance_format_parameters (const FbNode *node);

/* Grows figure->rect, which is that of a plain node, by the rest. */
void fb_instance_measure (FbFigure *figure);
/* Before the card is drawn, and after. From afar the passes take the parameters' place. */
void fb_instance_draw_stack (const FbFigure *figure, FbPen *pen);
void fb_instance_draw (const FbFigure *figure, FbPen *pen, gboolean from_afar);

/* How far something at @at must give way to what stood in @old and has grown by @growth. */
FbPoint fb_give_way (FbRect at, FbRect old, FbPoint growth);
