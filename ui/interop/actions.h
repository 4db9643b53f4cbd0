/* What the actions of export and import share. */
#pragma once

#include "interop.h"
#include "interop/common/export.h"

void fb_interop_export (FbWindow *window, FbExportFormat format);
void fb_interop_import_model (FbWindow *window, const char *path);

/* A dialog over @window with a Close response, and below @body a list of @warnings, FbDiagnostics,
 * if there are any. All is plain text. The caller presents it. */
AdwMessageDialog *fb_interop_dialog_new (FbWindow *window, const char *heading, const char *body,
                                         GPtrArray *warnings);
/* Puts @list, scrolling if it is long, into @dialog. */
void fb_interop_dialog_set_list (AdwMessageDialog *dialog, GtkWidget *list);
/* Presents such a dialog over the window that shows @document, which was opened from @window. */
void fb_interop_show_warnings (FbWindow *window, FbDocument *document, const char *heading,
                               GPtrArray *warnings);
