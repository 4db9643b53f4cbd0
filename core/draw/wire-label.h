/* A long wire names its source again where it arrives, since its start is then out of sight. */
#pragma once

#include "draw/scene.h"

/* Draws the labels of those of @links, of FbLink, that are long and routed, each on its wire and
 * clear of nodes and other text. */
void fb_wire_labels_draw (FbScene *scene, GPtrArray *links, FbPen *pen);
