#pragma once

#include "canvas/canvas.h"

/* What a window shows of a document: the canvas, and the panels around it. */
#define FB_TYPE_WORKSPACE (fb_workspace_get_type ())
G_DECLARE_FINAL_TYPE (FbWorkspace, fb_workspace, FB, WORKSPACE, GtkBox)

FbWorkspace *fb_workspace_new (FbRunner *runner);
/* The height that the results have whenever they show. Set it before the workspace is shown. */
void fb_workspace_set_results_height (FbWorkspace *self, int height);
int fb_workspace_get_results_height (FbWorkspace *self);
FbCanvas *fb_workspace_get_canvas (FbWorkspace *self);
/* For the window to insert under the prefix "panels". */
GActionGroup *fb_workspace_get_actions (FbWorkspace *self);
