/* What the scene's files share. */
#pragma once

#include "draw/scene.h"

/* How far from a figure the wires that go round it may lie. */
#define FB_FIGURE_REACH 40.0
/* How far from its plain curve a path is looked for, at first. */
#define FB_DETOUR 320.0

typedef struct {
  FbRect rect;
  FbFigure *figure; /* NULL for a note, or the title of a frame */
} FbPlace;

typedef struct {
  FbRect line; /* level or upright */
  const FbLink *link;
} FbClaim;

/* scene-places.c */
/* All that belongs to it, and FB_FIGURE_REACH more. */
FbRect fb_figure_reach (const FbFigure *figure);
/* Of FbPlace; good until the next edit or move. Free the array alone. */
GPtrArray *fb_scene_list_places (FbScene *scene, FbRect area);

/* scene-insides.c */
/* Shifts the figures, as the opened ones need. */
void fb_scene_spread (FbScene *scene);

/* scene-path.c */
/* A new path, whose straight stretches it claims. It is the plain curve if there is no way. */
GArray *fb_scene_find_path (FbScene *scene, const FbLink *link);

/* scene-wires.c */
/* Drops the paths that reach into scene->disturbed. */
void fb_scene_settle_wires (FbScene *scene);
