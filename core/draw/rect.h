#pragma once

#include <glib.h>

typedef struct {
  double x, y;
} FbPoint;

/* One without width is empty. */
typedef struct {
  double x, y, width, height;
} FbRect;

#define FB_RECT_EVERYWHERE ((FbRect){ -1e30, -1e30, 2e30, 2e30 })

static inline gboolean
fb_rect_contains (FbRect rect, FbPoint p)
{
  return p.x >= rect.x && p.x <= rect.x + rect.width && p.y >= rect.y
         && p.y <= rect.y + rect.height;
}

static inline gboolean
fb_rect_overlaps (FbRect a, FbRect b)
{
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height
         && b.y <= a.y + a.height;
}

static inline gboolean
fb_rect_encloses (FbRect outer, FbRect inner)
{
  return fb_rect_contains (outer, (FbPoint){ inner.x, inner.y })
         && fb_rect_contains (outer, (FbPoint){ inner.x + inner.width, inner.y + inner.height });
}

static inline FbRect
fb_rect_grow (FbRect rect, double by)
{
  return (FbRect){ rect.x - by, rect.y - by, rect.width + 2 * by, rect.height + 2 * by };
}

static inline FbRect
fb_rect_between (FbPoint a, FbPoint b)
{
  return (FbRect){ MIN (a.x, b.x), MIN (a.y, b.y), ABS (a.x - b.x), ABS (a.y - b.y) };
}

static inline FbRect
fb_rect_union (FbRect a, FbRect b)
{
  if (a.width <= 0 || b.width <= 0)
    return a.width > 0 ? a : b;
  return fb_rect_between (
    (FbPoint){ MIN (a.x, b.x), MIN (a.y, b.y) },
    (FbPoint){ MAX (a.x + a.width, b.x + b.width), MAX (a.y + a.height, b.y + b.height) });
}

static inline FbPoint
fb_rect_center (FbRect rect)
{
  return (FbPoint){ rect.x + rect.width / 2, rect.y + rect.height / 2 };
}
