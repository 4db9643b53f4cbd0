#pragma once

#include "canvas/canvas.h"

/* What a window shows of a document: the canvas, and the panels around it. */
#define FB_TYPE_WORKSPACE (fb_workspace_get_type ())
G_DECLARE_FINAL_TYPE (FbWorkspace, fb_workspace, FB, WORKSPACE, GtkBox)

FbWorkspace *fb_workspace_new (FbRunner *runner);
FbCanvas *fb_workspace_get_canvas (FbWorkspace *self);
/* The two panels whose size can be dragged, for ui/pane.h. */
GtkWidget *fb_workspace_get_results (FbWorkspace *self);
GtkWidget *fb_workspace_get_inspector (FbWorkspace *self);
/* For the window to insert under the prefix "panels". */
GActionGroup *fb_workspace_get_actions (FbWorkspace *self);
