/* A node's first error or warning, in words beside it, with a button for each fix. */
#pragma once

#include "draw/figure.h"

#define FB_CALLOUT_MAX_FIXES 3

typedef struct {
  const FbFigure *figure;
  const FbDiagnostic *diagnostic;
  FbRect rect;
  guint n_fixes;
  FbRect buttons[FB_CALLOUT_MAX_FIXES];
} FbCallout;

/* FALSE if the node has nothing to say. @callout is good until the next edit. */
gboolean fb_callout_measure (FbCallout *callout, const FbFigure *figure, FbPen *pen);
/* Moves it above the node if it covers fewer of @figures there. */
void fb_callout_dodge (FbCallout *callout, GPtrArray *figures);
JsonObject *fb_callout_get_fix (const FbCallout *callout, guint index);
void fb_callout_draw_message (const FbCallout *callout, FbPen *pen);
/* With its buttons. @hot is the button under the pointer, or -1. */
void fb_callout_draw (const FbCallout *callout, FbPen *pen, int hot);
