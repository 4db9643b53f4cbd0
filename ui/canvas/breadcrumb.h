#pragma once

#include "document/document.h"

#include <gtk/gtk.h>

/* The way back out of the block that is shown, with a stepper for each repeat on it, and how widely
 * that block is shared. It floats over the canvas, and hides at the top level. */
GtkWidget *fb_breadcrumb_new (FbDocument *document);
/* Gives the focus to the stepper of the innermost repeat, if there is one. */
void fb_breadcrumb_focus_pass (GtkWidget *breadcrumb);
