/* Judges a drawing by brute force, with none of the router's obstacles or clearances. */
#pragma once

#include "draw/paint.h"

/* What overlaps in the scene and the outlines that @painter has painted, a line for each. All wires
 * must have been routed. */
char *list_clutter (const FbPainter *painter);
/* The same for wires from different ports that lie on each other. */
char *list_merged_wires (FbScene *scene);
