/* A weight or a constant that has one reader, and no position of its own, is drawn as a chip in
 * that reader's row. Giving it a position pulls it out. */
#pragma once

#include "draw/figure.h"

/* Whether @node would be inlined if it had no position. */
gboolean fb_node_can_inline (const FbNode *node);
gboolean fb_node_is_inlined (const FbNode *node);
/* The node that is inlined at input @slot of @node, or NULL. */
FbNode *fb_node_get_inlined (const FbNode *node, int slot);

/* How much the chip at that input adds to the width of its row; 0 if there is none. */
double fb_chip_width (const FbFigure *reader, int slot);
FbRect fb_chip_rect (const FbFigure *reader, int slot);
void fb_chip_draw (const FbFigure *reader, int slot, FbPen *pen);
