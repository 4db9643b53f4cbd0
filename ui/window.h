#pragma once

#include "document/draft.h"
#include "run/runner.h"

#include <adwaita.h>

#define FB_TYPE_WINDOW (fb_window_get_type ())
G_DECLARE_FINAL_TYPE (FbWindow, fb_window, FB, WINDOW, AdwApplicationWindow)

/* A window that shows the gallery until it is given a document. */
FbWindow *fb_window_new (GtkApplication *application);

/* NULL while the gallery shows. Also the property "document". */
FbDocument *fb_window_get_document (FbWindow *self);
/* Shows @document here if this window has none yet, and otherwise in a new window. */
void fb_window_open_document (FbWindow *self, FbDocument *document);
/* The same for the document of @draft, which it takes. */
void fb_window_open_draft (FbWindow *self, FbDraft *draft);
/* The same for a file, once a thread has read it. It goes to the window that has it open if there
 * is one. */
void fb_window_open_file (FbWindow *self, GFile *file);
/* NULL while the gallery shows. */
FbRunner *fb_window_get_runner (FbWindow *self);

/* For work that holds a reference to the window, and ends after it has gone. */
gboolean fb_window_is_closed (FbWindow *self);

/* Both take plain text. */
void fb_window_toast (FbWindow *self, const char *message);
void fb_window_show_error (FbWindow *self, const char *heading, const char *message);
void fb_window_dismiss_toast (FbWindow *self);
