/* Controls that edit a part of the document as they are changed, and follow undo and other edits.
 */
#pragma once

#include "document/document.h"

#include <gtk/gtk.h>

/* What a control is about. Each uses the members that it needs. */
typedef struct {
  FbDocument *document;
  FbNode *node;
  const FbAttr *attr;
  gboolean in_fill; /* @attr is a key of the node's fill */
  gboolean several; /* it is about every selected node, and @node is NULL */
  const char *key;  /* static or interned */
  FbGraph *graph;   /* without a node; NULL for the one that is shown */
  FbBoxKind box_kind;
  guint box;
} FbSubject;

static inline FbGraph *
fb_subject_graph (const FbSubject *subject)
{
  return subject->node    ? subject->node->graph
         : subject->graph ? subject->graph
                          : fb_document_get_shown (subject->document);
}

/* Values pass as text, and "" is one that is not set. Typing in one control is one undo step. */
typedef struct {
  char *(*get) (const FbSubject *subject);
  gboolean (*set) (const FbSubject *subject, const char *text, GError **error);
} FbAccess;

/* @name is the accessible name, and part of the undo step's. */
GtkWidget *fb_entry_field_new (const char *name, FbSubject subject, const FbAccess *access,
                               const char *placeholder);
GtkWidget *fb_text_field_new (const char *name, FbSubject subject, const FbAccess *access);
/* "true" and "false". */
GtkWidget *fb_switch_field_new (const char *name, FbSubject subject, const FbAccess *access);
/* @unset is the words for "", which is no choice if that is NULL. */
GtkWidget *fb_choice_field_new (const char *name, FbSubject subject, const FbAccess *access,
                                const char *const *choices, const char *unset);

/* @control beside its name. @help is the tooltip, or NULL. */
GtkWidget *fb_field_row_new (const char *name, GtkWidget *control, const char *help);

/* A box that @build fills anew whenever @describe gives other text. It hides while empty. */
GtkWidget *fb_section_new (FbSubject subject, char *(*describe) (const FbSubject *subject),
                           void (*build) (const FbSubject *subject, GtkBox *box));
/* The subject of the section that @widget lies in. */
const FbSubject *fb_section_get_subject (GtkWidget *widget);
