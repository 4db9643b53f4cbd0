#include "worker/server/answer.h"

#include "base/error.h"
#include "worker/devices/device.h"
#include "worker/server/compare-nodes.h"
#include "worker/server/difference.h"
#include "worker/server/health.h"
#include "worker/server/trace.h"

typedef gboolean (*Answer) (const FbQuery *query, JsonObject *head, GBytes **payload,
                            GError **error);

static gboolean
answer_devices (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  json_object_set_object_member (head, "survey", fb_device_survey ());
  return TRUE;
}

static gboolean
answer_profile (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  char *profile = fb_device_read_profile (fb_scheduler_get_device_name (query->scheduler), error);

  fb_json_set (head, "profile", fb_json_take_string (profile));
  return profile != NULL;
}

static gboolean
answer_summary (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbBackend *owner = NULL;
  g_autoptr (FbTensor) tensor = fb_held_get (query->found, query->cancellable, &owner, error);
  FbSummary summary = { 0 };

  if (!tensor
      || (owner && !owner->summarise (owner, tensor, &summary.stats, &summary.histogram, error)))
    return FALSE;
  if (!owner) {
    fb_tensor_stats (tensor, &summary.stats);
    fb_tensor_histogram (tensor, &summary.stats, &summary.histogram);
  }
  json_object_set_object_member (head, "tensor", fb_type_to_json (&tensor->type));
  *payload = g_bytes_new (&summary, sizeof summary);
  return TRUE;
}

/* Appends @count cells of @axis, from @start on, to a view of @whole. */
static gboolean
add_axis (FbType *view, gint64 *offset, const FbType *whole, int axis, gint64 start, gint64 count)
{
  gint64 extent = axis == FB_NO_AXIS ? 1 : whole->shape[axis];
  gint64 stride = axis == FB_NO_AXIS ? 1 : whole->strides[axis];

  if (view->rank == FB_MAX_RANK || start < 0 || start >= extent || count < 1)
    return FALSE;
  *offset += start * stride;
  view->shape[view->rank] = MIN (count, extent - start);
  view->strides[view->rank++] = stride;
  return TRUE;
}

/* The axes that are taken whole, then the rows, then the columns. */
static FbTensor *
view_region (const FbTensor *tensor, const FbRegion *region, GError **error)
{
  const FbType *whole = &tensor->type;
  FbType view = { whole->dtype };
  gint64 offset = 0;
  int row = region->row_axis, column = region->column_axis;
  gboolean fits = MIN (row, column) >= FB_NO_AXIS && MAX (row, column) < whole->rank
                  && (row != column || row == FB_NO_AXIS);

  for (int axis = 0; fits && axis < whole->rank; axis++) {
    gint64 index = region->index[axis];
    if (axis == row || axis == column)
      continue;
    if (index == FB_ALL_INDICES)
      fits = add_axis (&view, &offset, whole, axis, 0, G_MAXINT64);
    else if ((fits = index >= 0 && index < whole->shape[axis]))
      offset += index * whole->strides[axis];
  }
  if (fits && add_axis (&view, &offset, whole, row, region->row, region->rows)
      && add_axis (&view, &offset, whole, column, region->column, region->columns))
    return fb_tensor_view (tensor, &view, offset);

  g_autofree char *shape = fb_type_format_shape (whole);
  fb_fail (error, FB_ERROR_INVALID, "That region is not within the tensor, which is %s.", shape);
  return NULL;
}

static FbTensor *
read_region (const FbQuery *query, FbRegion *region, FbBackend **owner, GError **error)
{
  if (!fb_payload_read (query->message->payload, region, sizeof *region, error))
    return NULL;

  g_autoptr (FbTensor) tensor = fb_held_get (query->found, query->cancellable, owner, error);
  return tensor ? view_region (tensor, region, error) : NULL;
}

static gboolean
check_size (const FbType *type, GError **error)
{
  return fb_type_count (type) <= FB_MAX_REGION_CELLS
         || fb_fail (error, FB_ERROR_INVALID, "A region may have %d cells or pixels at most.",
                     FB_MAX_REGION_CELLS);
}

/* Takes @tensor, row-major on the host, or NULL after a failure. */
static gboolean
reply_tensor (FbTensor *tensor, JsonObject *head, GBytes **payload)
{
  if (!tensor)
    return FALSE;
  json_object_set_object_member (head, "tensor", fb_type_to_json (&tensor->type));
  *payload = g_bytes_new_with_free_func (tensor->data, fb_type_span (&tensor->type),
                                         (GDestroyNotify)fb_tensor_free, tensor);
  return TRUE;
}

static gboolean
answer_tile (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbBackend *owner = NULL;
  FbRegion region;
  g_autoptr (FbTensor) view = read_region (query, &region, &owner, error);
  if (!view)
    return FALSE;

  gint64 rows = view->type.shape[view->type.rank - 2],
         columns = view->type.shape[view->type.rank - 1];
  gint64 block_rows = CLAMP (region.block_rows, 1, rows),
         block_columns = CLAMP (region.block_columns, 1, columns);
  FbType type = FB_TYPE (FB_F32, (rows - 1) / block_rows + 1, (columns - 1) / block_columns + 1);
  g_autoptr (FbTensor) tile = check_size (&type, error) ? fb_tensor_new (&type, error) : NULL;

  if (!tile
      || (owner
          && !owner->shrink (owner, view, block_rows, block_columns, (float *)tile->data, error)))
    return FALSE;
  if (!owner)
    fb_tensor_shrink (view, block_rows, block_columns, (float *)tile->data);
  return reply_tensor (g_steal_pointer (&tile), head, payload);
}

static gboolean
answer_cells (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbBackend *owner = NULL;
  FbRegion region;
  g_autoptr (FbTensor) view = read_region (query, &region, &owner, error);

  if (view && view->type.rank > 2)
    return fb_fail (error, FB_ERROR_INVALID, "Cells need an index along each of the other axes.");
  return view && check_size (&view->type, error)
         && reply_tensor (fb_tensor_fetch (view, owner, error), head, payload);
}

static gboolean
answer_whole (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  return reply_tensor (fb_held_download (query->found, query->cancellable, error), head, payload);
}

static gboolean
answer_difference (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  g_autoptr (FbTensor) found = fb_held_download (query->found, query->cancellable, error);
  g_autoptr (FbTensor) expected =
    found ? fb_held_download (query->expected, query->cancellable, error) : NULL;
  FbDifference difference;

  if (!expected || !fb_difference_find (found, expected, &difference, error))
    return FALSE;
  *payload = g_bytes_new (&difference, sizeof difference);
  return TRUE;
}

static gboolean
answer_nan (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbAsker asker;
  const char *wire = fb_held_get_wire (query->found, query->cancellable, &asker);
  gint64 position = 0;

  if (!wire)
    return fb_fail (error, FB_ERROR_INVALID, "Only a wire of the graph can be followed upstream.");

  char *culprit = fb_trace_nan (&asker, wire, &position, error);
  fb_json_set (head, "wire", fb_json_take_string (culprit));
  fb_json_set (head, "position", fb_json_int (position));
  return culprit != NULL;
}

static gboolean
find_run (FbHeld *held, const FbQuery *query, FbAsker *asker, GError **error)
{
  fb_held_get_wire (held, query->cancellable, asker);
  return asker->work || fb_fail (error, FB_ERROR_INVALID, "Nothing has been run yet.");
}

/* Takes @report, which is NULL after a failure. */
static gboolean
reply_report (JsonObject *report, JsonObject *head)
{
  fb_json_set (head, "report", fb_json_from_object (report));
  return report != NULL;
}

static gboolean
answer_health (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbAsker asker;
  FbEvaluator evaluator;

  return find_run (query->found, query, &asker, error)
         && fb_scheduler_get_evaluator (&asker, &evaluator, error)
         && reply_report (fb_check_health (asker.work, &evaluator, error), head);
}

static gboolean
answer_nodes (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbAsker a, b;
  FbEvaluator evaluator;

  return find_run (query->expected, query, &a, error) && find_run (query->found, query, &b, error)
         && fb_scheduler_get_evaluator (&b, &evaluator, error)
         && reply_report (fb_compare_nodes (a.work, b.work, &evaluator, error), head);
}

static gboolean
answer_errors (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  FbAsker asker;
  FbEvaluator evaluator;

  return find_run (query->found, query, &asker, error)
         && fb_scheduler_get_evaluator (&asker, &evaluator, error)
         && reply_report (fb_measure_errors (asker.work, &evaluator, error), head);
}

typedef struct {
  const char *what;
  Answer answer;
  int n_tensors;
  gboolean is_slow;
} Kind;

static const Kind *
find_kind (const FbQuery *query)
{
  static const Kind kinds[] = {
    { "devices", answer_devices, 0, TRUE },       { "profile", answer_profile, 0, TRUE },
    { "summary", answer_summary, 1, FALSE },      { "tile", answer_tile, 1, FALSE },
    { "cells", answer_cells, 1, FALSE },          { "whole", answer_whole, 1, TRUE },
    { "difference", answer_difference, 2, TRUE }, { "nan", answer_nan, 1, TRUE },
    { "health", answer_health, 1, TRUE },         { "nodes", answer_nodes, 2, TRUE },
    { "errors", answer_errors, 1, TRUE },
  };
  const char *what = fb_json_get_string (query->message->head, "what", "");

  for (const Kind *kind = kinds; kind < kinds + G_N_ELEMENTS (kinds); kind++)
    if (g_str_equal (what, kind->what) && (kind->n_tensors < 1 || query->found)
        && (kind->n_tensors < 2 || query->expected))
      return kind;
  return NULL;
}

FbLane
fb_query_get_lane (const FbQuery *query)
{
  const Kind *kind = find_kind (query);
  FbLane lane = query->found ? fb_held_get_lane (query->found) : FB_LANE_READY;

  return lane == FB_LANE_READY && kind && kind->is_slow ? FB_LANE_SOON : lane;
}

gboolean
fb_query_answer (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error)
{
  const Kind *kind = find_kind (query);

  if (!kind)
    return fb_fail (error, FB_ERROR_INVALID, "The worker knows no such question or tensor.");
  return !g_cancellable_set_error_if_cancelled (query->cancellable, error)
         && kind->answer (query, head, payload, error);
}
