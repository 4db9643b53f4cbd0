#pragma once

#include "canvas/canvas.h"

/* What a window shows of a document: the canvas, and the panels around it. */
#define FB_TYPE_WORKSPACE (fb_workspace_get_type ())
G_DECLARE_FINAL_TYPE (FbWorkspace, fb_workspace, FB, WORKSPACE, GtkBox)

/* @height is what it will have at first, which it shares between the canvas and the results. */
FbWorkspace *fb_workspace_new (FbRunner *runner, int height);
FbCanvas *fb_workspace_get_canvas (FbWorkspace *self);
/* For the window to insert under the prefix "panels". */
GActionGroup *fb_workspace_get_actions (FbWorkspace *self);
