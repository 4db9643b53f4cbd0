/* A convolution, transposed or not, is a product: a row for each output pixel, holding the cells
 * under its taps, times the filters. */
#include "cpu/gemm.h"
#include "cpu/image.h"

/* Elements in the rows that are unfolded at a time. */
#define PATCH_ELEMENTS ((gint64)1 << 20)

typedef struct {
  const FbStencil *window;
  gboolean transposed;
  FbImage x, y;
  guint8 *patches;
  gint64 first;       /* the pixel of the first row */
  gint64 skip, bytes; /* of this group's channels within a pixel */
  gint64 taps;
} Unfolding;

/* The place in x that @tap reads for the output at @place, or -1. */
static gint64
source (const Unfolding *u, int axis, gint64 place, gint64 tap)
{
  const FbStencil *w = u->window;

  if (!u->transposed)
    return place * w->stride[axis] - w->pre[axis] + tap * w->dilation[axis];

  gint64 spread = place + w->pre[axis] - tap * w->dilation[axis];
  return spread % w->stride[axis] == 0 ? spread / w->stride[axis] : -1;
}

static void
unfold (gint64 begin, gint64 end, gpointer data)
{
  const Unfolding *u = data;
  guint8 *to = u->patches + begin * u->taps * u->bytes;

  for (gint64 row = begin; row < end; row++) {
    gint64 place[FB_MAX_SPATIAL] = { 0 }, tap[FB_MAX_SPATIAL] = { 0 }, from[FB_MAX_SPATIAL] = { 0 };
    gint64 entry = fb_image_locate (&u->y, u->first + row, place);

    do {
      for (int i = 0; i < fb_image_axes (&u->x); i++)
        from[i] = source (u, i, place[i], tap[i]);

      const guint8 *pixel = fb_image_pixel (&u->x, entry, from);
      if (pixel)
        memcpy (to, pixel + u->skip, u->bytes);
      else
        memset (to, 0, u->bytes);
      to += u->bytes;
    } while (fb_window_next (u->window, u->x.n_axes, tap));
  }
}

/* The filters as [group, filter, taps…, channel]. */
static FbTensor
arrange_filters (const FbTensor *w, gint64 groups, gboolean transposed)
{
  const FbType *from = &w->type;
  FbTensor view = { { from->dtype, from->rank + 1, { groups } }, w->data };
  int split = transposed ? from->rank : 1, whole = transposed ? 1 : from->rank;

  view.type.shape[split] = from->shape[0] / groups;
  view.type.strides[split] = from->strides[0];
  view.type.strides[0] = from->strides[0] * view.type.shape[split];
  view.type.shape[whole] = from->shape[1];
  view.type.strides[whole] = from->strides[1];
  for (int axis = 2; axis < from->rank; axis++) {
    view.type.shape[axis] = from->shape[axis];
    view.type.strides[axis] = from->strides[axis];
  }
  return view;
}

void
fb_cpu_conv (FbStep *step)
{
  FbDtype compute = step->compute;
  gboolean transposed = step->prim->kind == FB_PRIM_CONV_TRANSPOSE;
  gint64 groups = step->prim->params.conv.groups;
  FbTensor arranged = arrange_filters (step->in[1], groups, transposed);
  const FbTensor *filters = fb_step_stage (step, &arranged, compute, FB_ROW_MAJOR);
  const FbTensor *x = fb_step_stage (step, step->in[0], compute, FB_CHANNELS_LAST);
  const FbTensor *y = fb_step_draft (step, 0, step->out[0]->type.dtype, FB_CHANNELS_LAST);

  if (step->error)
    return;

  Unfolding u = { &step->prim->params.conv.window, transposed, fb_image (x), fb_image (y) };
  gint64 width = u.y.channels / groups, depth = fb_type_count (&filters->type) / u.y.channels;
  FbType room = FB_TYPE (compute, CLAMP (PATCH_ELEMENTS / depth, 1, u.y.pixels), depth);
  FbTensor *patches = fb_step_scratch (step, &room);
  FbTensor results = { FB_TYPE (y->type.dtype, u.y.pixels, u.y.channels), y->data };
  FbTensor columns = { { compute, 2, { depth, u.y.channels }, { 1, depth } }, filters->data };
  FbGemm gemm = { step };

  u.bytes = u.x.pixel_bytes / groups;
  u.taps = depth / (u.x.channels / groups);
  for (; u.first < u.y.pixels; u.first += room.shape[0])
    for (gint64 g = 0; g < groups; g++) {
      gint64 rows = MIN (room.shape[0], u.y.pixels - u.first);

      if (fb_step_stopped (step))
        return;
      u.patches = patches->data;
      u.skip = g * u.bytes;
      fb_step_parallel (step, rows, depth, unfold, &u);
      fb_gemm (&gemm,
               fb_cpu_narrow (fb_cpu_narrow (results, 0, u.first, rows), 1, g * width, width),
               fb_cpu_narrow (*patches, 0, 0, rows), fb_cpu_narrow (columns, 1, g * width, width));
    }
}

/* The rows of features, transposed, times the same unfolded rows. */
void
fb_cpu_conv_weights (FbStep *step)
{
  FbDtype compute = step->compute;
  gint64 groups = step->prim->params.conv.groups;
  const FbTensor *x = fb_step_stage (step, step->in[0], compute, FB_CHANNELS_LAST);
  const FbTensor *dy = fb_step_stage (step, step->in[1], compute, FB_CHANNELS_LAST);
  const FbTensor *dw = fb_step_draft (step, 0, compute, FB_CHANNELS_LAST);

  if (step->error)
    return;

  Unfolding u = { &step->prim->params.conv.window, FALSE, fb_image (x), fb_image (dy) };
  gint64 width = u.y.channels / groups, depth = fb_type_count (&dw->type) / u.y.channels;
  FbType room = FB_TYPE (compute, CLAMP (PATCH_ELEMENTS / depth, 1, u.y.pixels), depth);
  FbTensor filters = { FB_TYPE (compute, u.y.channels, depth), dw->data };
  FbTensor features = { { compute, 2, { u.y.channels, u.y.pixels }, { 1, u.y.channels } },
                        dy->data };
  FbType of_group = FB_TYPE (compute, width, depth);
  FbTensor *patches = fb_step_scratch (step, &room), *part = fb_step_scratch (step, &of_group);
  FbGemm gemm = { step };

  u.bytes = u.x.pixel_bytes / groups;
  u.taps = depth / (u.x.channels / groups);
  memset (dw->data, 0, fb_type_span (&dw->type));
  for (; u.first < u.y.pixels; u.first += room.shape[0])
    for (gint64 g = 0; g < groups; g++) {
      gint64 rows = MIN (room.shape[0], u.y.pixels - u.first);

      if (fb_step_stopped (step))
        return;
      u.patches = patches->data;
      u.skip = g * u.bytes;
      fb_step_parallel (step, rows, depth, unfold, &u);
      fb_gemm (&gemm, *part,
               fb_cpu_narrow (fb_cpu_narrow (features, 0, g * width, width), 1, u.first, rows),
               fb_cpu_narrow (*patches, 0, 0, rows));
      fb_matrix_add (fb_cpu_narrow (filters, 0, g * width, width), *part);
    }
}
