#pragma once

#include "document/draft.h"
#include "window.h"
#include "workspace.h"

struct _FbWindow {
  AdwApplicationWindow parent_instance;
  AdwWindowTitle *title;
  AdwSplitButton *open_button;
  GtkMenuButton *menu_button, *export_button;
  GtkWidget *start_tools, *undo_button, *redo_button;
  GtkBox *end_tools;
  AdwToastOverlay *toasts;
  AdwToast *toast; /* weak */

  FbDocument *document;
  FbRunner *runner;
  FbDraft *draft;
  gboolean close_after_save, in_conflict;
};

/* window-files.c */
void fb_window_init_files (FbWindow *self);
void fb_window_on_conflict (FbWindow *self);
