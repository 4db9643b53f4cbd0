/* What scene.c asks of scene-wires.c. */
#pragma once

#include "draw/scene.h"

void fb_scene_init_wires (FbScene *scene);
/* Drops the paths that reach into scene->disturbed. */
void fb_scene_settle_wires (FbScene *scene);
