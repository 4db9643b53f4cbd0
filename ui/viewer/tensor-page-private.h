/* Shared by tensor-page.c, which shows a study, and tensor-actions.c, which has its commands. */
#pragma once

#include "viewer/heat-map.h"
#include "viewer/histogram.h"
#include "viewer/plane-bar.h"
#include "viewer/study.h"

#include <adwaita.h>

#define FB_TYPE_TENSOR_PAGE (fb_tensor_page_get_type ())
G_DECLARE_FINAL_TYPE (FbTensorPage, fb_tensor_page, FB, TENSOR_PAGE, AdwBin)

struct _FbTensorPage {
  AdwBin parent_instance;

  FbRunner *runner;
  FbStudy *study;
  GSimpleActionGroup *actions;
  gboolean logarithmic;
  gboolean shown[2]; /* whether each map has a tensor */
  gint64 goal;       /* a position to go to once the probe has answered, or -1 */
  GCancellable *tracing;

  GtkStack *stack;
  GtkWidget *placeholder, *chooser, *title, *type, *spinner, *health, *panels;
  GtkWidget *middle, *side, *side_column;
  GtkWidget *gradient, *loss_chooser, *loss, *way_back;
  GtkDropDown *measure;
  GMenu *outputs, *losses;
  FbPlaneBar *bar;
  FbHeatMap *map, *other_map;
  FbHistogramView *histogram;
};

void fb_tensor_page_show_study (FbTensorPage *self);
void fb_tensor_page_show_maps (FbTensorPage *self);
void fb_tensor_page_update_state (FbTensorPage *self);
/* Brings the cell at a row-major @position into view. */
void fb_tensor_page_jump (FbTensorPage *self, gint64 position);

void fb_tensor_page_init_actions (FbTensorPage *self);
void fb_tensor_page_update_actions (FbTensorPage *self, gboolean stale);
