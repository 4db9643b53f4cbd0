/* What is written on the outlines of groups: their captions, and marks where they are cut from what
 * follows. */
#pragma once

#include "draw/outline.h"

/* Draws those of @outlines where they cover no node, no label, none of @links and not each other,
 * and notes the places in the outlines. Groups that share a node should come last run first. One
 * that finds no room is counted in the caption of another, unless it is the selected one. */
void fb_captions_draw (GPtrArray *outlines, FbScene *scene, GPtrArray *links, FbPen *pen);
