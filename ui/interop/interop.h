/* Export and import in the window. */
#pragma once

#include "window.h"

/* Adds the actions win.import and win.export, whose parameter is a format's name. */
void fb_interop_install (FbWindow *window);
/* The items of the Export submenu. */
GMenuModel *fb_interop_export_menu_new (void);

/* Opens a .pt2 or ONNX model, cudnn-frontend's JSON or a log as a new document, and asks which
 * graph if a log has several.
 */
void fb_interop_import (FbWindow *window, GFile *file);
/* Asks for a file, and writes there a Python or C++ program that runs one group of the window's
 * graph. The arguments are those of FbExportRequest, and are copied. */
void fb_interop_export_reproducer (FbWindow *window, JsonObject *report, const char *group,
                                   JsonObject *candidate);
