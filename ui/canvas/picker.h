#pragma once

#include "draw/rect.h"
#include "ops/op.h"

#include <gtk/gtk.h>

/* A search field over a list of choices, which floats on the canvas as the child of an overlay. */
#define FB_TYPE_PICKER (fb_picker_get_type ())
G_DECLARE_FINAL_TYPE (FbPicker, fb_picker, FB, PICKER, GtkBox)

typedef struct {
  gpointer item;
  int slot;
} FbChoice;

typedef struct {
  const char *placeholder;
  /* Calls fb_picker_add for each answer to @query. */
  void (*search) (gpointer owner, const char *query);
  void (*choose) (gpointer owner, FbChoice choice);
  /* Takes every answer at once; NULL if that makes no sense. */
  void (*choose_all) (gpointer owner, const char *query);
} FbPickerMode;

/* Opens near @at, in the pixels of @owner, which gets the focus back afterwards. */
void fb_picker_open (FbPicker *self, const FbPickerMode *mode, GtkWidget *owner, FbPoint at);
/* @op gives the row its colour. FALSE once the list is full. */
gboolean fb_picker_add (FbPicker *self, const FbOp *op, const char *title, const char *detail,
                        FbChoice choice);
/* How many answers choose_all would take. */
void fb_picker_set_total (FbPicker *self, guint total);
void fb_picker_close (FbPicker *self);
