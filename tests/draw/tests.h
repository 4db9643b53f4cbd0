#pragma once

#include "draw/paint.h"

/* What overlaps in the scene and the outlines that @painter has painted whole, a line for each. */
char *list_clutter (const FbPainter *painter);
/* The same for wires from different ports that lie on each other. */
char *list_merged_wires (FbScene *scene);

void add_clutter_tests (void);
