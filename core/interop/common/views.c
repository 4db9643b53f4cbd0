#include "interop/common/views.h"

static void
add_step (JsonArray *steps, const char *op, const char *attr, JsonNode *value)
{
  JsonObject *attrs = fb_json_object (attr, value, NULL);
  json_array_add_object_element (
    steps, fb_json_object ("op", fb_json_string (op), "attrs", fb_json_from_object (attrs), NULL));
}

static void
add_transpose (JsonArray *steps, const int *perm, int rank)
{
  gint64 axes[FB_MAX_RANK];
  gboolean moves = FALSE;
  for (int i = 0; i < rank; i++) {
    axes[i] = perm[i];
    moves |= perm[i] != i;
  }
  if (moves)
    add_step (steps, "transpose", "perm", fb_json_ints (axes, rank));
}

static void
add_reshape (JsonArray *steps, const FbType *to)
{
  add_step (steps, "reshape", "shape", fb_json_ints (to->shape, to->rank));
}

static FbType
in_memory_order (const FbType *type, int *order)
{
  FbType sorted = *type;
  fb_type_axis_order (type, order);
  for (int i = 0; i < type->rank; i++) {
    sorted.shape[i] = type->shape[order[i]];
    sorted.strides[i] = type->strides[order[i]];
  }
  return sorted;
}

void
fb_views_between (JsonArray *steps, const FbType *from, const FbType *to)
{
  FbType view;
  if (fb_type_equal (from, to))
    return;
  if (fb_type_reshape (from, to->rank, to->shape, &view) && fb_type_equal (&view, to)) {
    add_reshape (steps, to);
    return;
  }

  int from_order[FB_MAX_RANK], to_order[FB_MAX_RANK], perm[FB_MAX_RANK];
  FbType sorted_from = in_memory_order (from, from_order);
  FbType sorted_to = in_memory_order (to, to_order);
  gboolean only_moves = fb_type_same_shape (&sorted_from, &sorted_to);
  if (!only_moves) {
    add_transpose (steps, from_order, from->rank);
    add_reshape (steps, &sorted_to);
  }
  for (int i = 0; i < to->rank; i++)
    perm[to_order[i]] = only_moves ? from_order[i] : i;
  add_transpose (steps, perm, to->rank);
}

static void
add_slice (JsonArray *steps, const FbParams *params, const FbType *type)
{
  JsonArray *slices = json_array_new ();
  for (int i = 0; i < type->rank; i++) {
    gint64 start = params->view.start[i], step = params->view.step[i];
    gint64 range[] = { start, start + (type->shape[i] - 1) * step + 1, step };
    json_array_add_element (slices, fb_json_ints (range, step == 1 ? 2 : 3));
  }
  add_step (steps, "slice", "slices", fb_json_from_array (slices));
}

void
fb_views_from_base (JsonArray *steps, const FbValue *value)
{
  g_autoptr (GPtrArray) chain = g_ptr_array_new ();
  for (; value->prim->kind == FB_PRIM_VIEW; value = value->prim->operands[0])
    g_ptr_array_insert (chain, 0, (gpointer)value);

  FB_EACH (FbValue, view, chain) {
    const FbParams *params = &view->prim->params;
    switch (params->view.kind) {
    case FB_VIEW_SLICE:
      add_slice (steps, params, &view->type);
      break;
    case FB_VIEW_TRANSPOSE:
      add_transpose (steps, params->view.perm, view->type.rank);
      break;
    case FB_VIEW_RESHAPE:
      add_reshape (steps, &view->type);
      break;
    case FB_VIEW_EXPAND:
      add_step (steps, "expand", "shape", fb_json_ints (view->type.shape, view->type.rank));
      break;
    }
  }
}

static FbType
squeeze (const FbType *type)
{
  FbType squeezed = { .dtype = type->dtype };
  for (int i = 0; i < type->rank; i++)
    if (type->shape[i] > 1) {
      squeezed.shape[squeezed.rank] = type->shape[i];
      squeezed.strides[squeezed.rank++] = type->strides[i];
    }
  return squeezed;
}

gboolean
fb_views_are_alike (const FbType *a, const FbType *b)
{
  FbType squeezed_a = squeeze (a), squeezed_b = squeeze (b);
  return fb_type_equal (&squeezed_a, &squeezed_b);
}

void
fb_views_write_layout (JsonObject *attrs, const FbType *type, gboolean always)
{
  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_CHANNELS_LAST; layout++)
    if (fb_type_has_layout (type, layout)) {
      if (always || layout != FB_ROW_MAJOR)
        fb_json_set (attrs, "layout", fb_json_string (fb_layout_name (layout)));
      return;
    }

  /* The frontend lets an axis of extent 1 have any stride, 0 too. */
  gint64 strides[FB_MAX_RANK];
  for (int i = 0; i < type->rank; i++)
    strides[i] = type->shape[i] == 1 ? MAX (type->strides[i], 1) : type->strides[i];
  fb_json_set (attrs, "strides", fb_json_ints (strides, type->rank));
}
