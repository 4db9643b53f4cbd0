/* What the inspector is made of. Each sheet is a vertical box. */
#pragma once

#include "inspector/field.h"

GtkWidget *fb_node_sheet_new (FbDocument *document, FbNode *node);
GtkWidget *fb_graph_sheet_new (FbDocument *document);
GtkWidget *fb_box_sheet_new (FbDocument *document, FbBoxKind kind, guint index);
GtkWidget *fb_selection_sheet_new (FbDocument *document);

/* Appends the control that suits the subject's attribute. */
void fb_attr_append_control (const FbSubject *subject, GtkBox *box);
/* The region of a slice or the windows of a resample. It hides for other ops. */
GtkWidget *fb_diagram_new (FbDocument *document, FbNode *node);
GtkWidget *fb_dimensions_new (FbDocument *document);
