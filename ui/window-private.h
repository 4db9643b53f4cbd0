#pragma once

#include "window.h"
#include "workspace.h"

/* A save dialog selects the name up to its last dot, so typing another drops the ".fuse". */
#define FB_GRAPH_PATTERNS ((const char *const[]){ "*.json", NULL })

struct _FbWindow {
  AdwApplicationWindow parent_instance;
  AdwWindowTitle *title;
  AdwSplitButton *open_button;
  GtkMenuButton *menu_button, *export_button;
  GtkWidget *start_tools, *undo_button, *redo_button;
  GtkBox *end_tools;
  AdwToastOverlay *toasts;
  AdwToast *toast; /* weak */

  FbWorkspace *workspace; /* NULL while the gallery shows */
  FbDocument *document;
  FbRunner *runner;
  FbDraft *draft;
  GFile *next_save; /* asked for while another was being written */
  gboolean close_after_save, in_conflict;
};

/* Unless it has a document. */
void fb_window_show_gallery (FbWindow *self);

/* window-open.c */
void fb_window_init_opening (FbWindow *self);

/* window-save.c */
void fb_window_init_saving (FbWindow *self);
void fb_window_on_conflict (FbWindow *self);

/* window-state.c */
void fb_window_restore_size (FbWindow *self);
void fb_window_restore_panels (FbWindow *self);
void fb_window_save_state (FbWindow *self);

/* window-weights.c */
void fb_window_init_weights (FbWindow *self);
