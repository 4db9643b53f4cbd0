/* What the scene's files share. */
#pragma once

#include "draw/scene.h"

/* How far from a figure the wires that go round it may lie. */
#define FB_FIGURE_REACH 40.0

typedef struct {
  FbRect rect;
  FbFigure *figure; /* NULL for a note, or the title of a frame */
} FbPlace;

/* scene-places.c */
/* All that belongs to it, and FB_FIGURE_REACH more. */
FbRect fb_figure_reach (const FbFigure *figure);
/* Of FbPlace; good until the next edit or move. Free the array alone. */
GPtrArray *fb_scene_list_places (FbScene *scene, FbRect area);

/* scene-wires.c */
void fb_scene_init_wires (FbScene *scene);
/* Drops the paths that reach into scene->disturbed. */
void fb_scene_settle_wires (FbScene *scene);
