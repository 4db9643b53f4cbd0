/* What the inspector is made of. Each sheet is a vertical box. */
#pragma once

#include "inspector/field.h"

/* With its heading alone. @op gives that a colour, or is NULL. */
GtkBox *fb_sheet_new (const char *title, const FbOp *op);
void fb_sheet_append_title (GtkBox *sheet, const char *title);
void fb_sheet_append_entry (GtkBox *sheet, const char *name, FbSubject subject,
                            const FbAccess *access, const char *placeholder, const char *help);
/* For the subject's key, of its node if it has one and else of the graph. */
extern const FbAccess fb_text_access;
/* The title and the note of the graph that is shown. */
void fb_sheet_append_texts (GtkBox *sheet, FbDocument *document);

GtkWidget *fb_node_sheet_new (FbDocument *document, FbNode *node);
GtkWidget *fb_graph_sheet_new (FbDocument *document);
GtkWidget *fb_block_sheet_new (FbDocument *document);
GtkWidget *fb_box_sheet_new (FbDocument *document, FbBoxKind kind, guint index);
GtkWidget *fb_selection_sheet_new (FbDocument *document);

/* Appends the control that suits the subject's attribute. */
void fb_attr_append_control (const FbSubject *subject, GtkBox *box);
/* For an instance: the choice of its definition, and who shares that, with the commands on it. */
GtkWidget *fb_definition_choice_new (const FbSubject *subject);
GtkWidget *fb_instance_section_new (FbSubject subject);
/* The region of a slice or the windows of a resample. It hides for other ops. */
GtkWidget *fb_diagram_new (FbDocument *document, FbNode *node);
GtkWidget *fb_dimensions_new (FbDocument *document);
