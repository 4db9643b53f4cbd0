/* Tensors that lie in a worker, and questions about them.
 *
 * A handle is made at once, and its tensor when first needed, so mistakes show in the answers. It
 * belongs to the run that was newest when it was made, and keeps its values through later runs: to
 * pin a result, keep the handle. The last unref frees the worker's memory. A handle knows how its
 * tensor is made, and so outlives a worker that dies.
 *
 * Answers come as the client's signals do. Cancel a question that no longer matters, and the worker
 * skips it. A position counts cells in row-major order. */
#pragma once

#include "worker/client/client.h"

#define FB_TYPE_HANDLE (fb_handle_get_type ())
G_DECLARE_FINAL_TYPE (FbHandle, fb_handle, FB, HANDLE, GObject)

typedef enum {
  FB_PROBE_SOON, /* interrupts tuning, which then goes on: for what the user has clicked */
  FB_PROBE_IDLE, /* waits for the run to end: for thumbnails */
} FbProbeUrgency;

typedef enum { FB_MEASURE_ABSOLUTE, FB_MEASURE_RELATIVE, FB_MEASURE_ULP, FB_N_MEASURES } FbMeasure;

/* @wire is "node:port", or a node's id for its first output, or an output's id. An output is the
 * tensor of the latest report, so make a new handle after each; anything else is a run of its own.
 * There must have been a call of fb_client_run. */
FbHandle *fb_handle_new (FbClient *client, const char *wire, FbProbeUrgency urgency);
/* The same wire of the same run as @wire, a handle from fb_handle_new, in f64 on the CPU. With
 * @unquantised, nothing computed is rounded to FP8. */
FbHandle *fb_handle_new_reference (FbHandle *wire, gboolean unquantised);
/* A tensor file on the client's host. @key may be NULL. */
FbHandle *fb_handle_new_file (FbClient *client, const char *path, const char *key);
/* What a candidate gives on the data that it was verified with, or with @expected what the
 * reference gives. @group is a group's "key", and @candidate a candidate's "id". */
FbHandle *fb_handle_new_candidate (FbClient *client, const char *group, const char *candidate,
                                   gboolean expected);
/* Each cell's error, f32. It is 0 where both are NaN or the same infinity, and NaN where only one
 * is finite. ULPs are those of @found's dtype. Shapes may differ by axes of extent 1. */
FbHandle *fb_handle_new_error (FbHandle *found, FbHandle *expected, FbMeasure measure);

typedef struct {
  FbType type;
  FbStats stats;
  FbHistogram histogram;
} FbSummary;

void fb_handle_summarise (FbHandle *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                          gpointer data);
gboolean fb_handle_summarise_finish (GAsyncResult *result, FbSummary *summary, GError **error);

/* As an index: a pixel shows the worst value along the whole axis. */
#define FB_ALL_INDICES (-1)
/* As the row or the column axis: none, with extent 1. For tensors of rank 1. */
#define FB_NO_AXIS (-1)
/* The most pixels or cells in one answer. */
#define FB_MAX_REGION_CELLS (1 << 24)

/* A rectangle in the plane of two axes. What passes the tensor's far edges is cut off. */
typedef struct {
  int row_axis, column_axis;
  gint64 index[FB_MAX_RANK];        /* along each of the other axes */
  gint64 row, column;               /* the first cell */
  gint64 rows, columns;             /* in cells; G_MAXINT64 for all */
  gint64 block_rows, block_columns; /* cells to a pixel, from 1 */
} FbRegion;

/* Gives row-major f32 pixels, [ceil (rows / block_rows), ceil (columns / block_columns)], each the
 * worst of its block as in fb_tensor_shrink. */
void fb_handle_read_tile (FbHandle *self, const FbRegion *region, GCancellable *cancellable,
                          GAsyncReadyCallback callback, gpointer data);
/* Gives row-major cells, [rows, columns], in the tensor's own dtype and so with their raw bits.
 * Blocks are ignored, and every index must be a real one. */
void fb_handle_read_cells (FbHandle *self, const FbRegion *region, GCancellable *cancellable,
                           GAsyncReadyCallback callback, gpointer data);
/* Gives the whole tensor, row-major, on the client's host: for saving it. */
void fb_handle_download (FbHandle *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                         gpointer data);
/* Finishes any of the three. */
FbTensor *fb_handle_read_finish (GAsyncResult *result, GError **error);

typedef struct {
  struct {
    double error, found, expected;
    gint64 position;
  } worst[FB_N_MEASURES]; /* over the cells where both are finite; position is -1 if none is */
  double rel_l2;
  gint64 unlike, first_unlike; /* cells that differ in being NaN or infinite; the first, or -1 */
} FbDifference;

void fb_handle_compare (FbHandle *found, FbHandle *expected, GCancellable *cancellable,
                        GAsyncReadyCallback callback, gpointer data);
gboolean fb_handle_compare_finish (GAsyncResult *result, FbDifference *difference, GError **error);

/* Follows the NaNs of @wire, a handle from fb_handle_new, upstream to a node that gives one and
 * reads none. Gives that "node:port" and the position of its first NaN; an error if there is none.
 */
void fb_handle_trace_nan (FbHandle *wire, GCancellable *cancellable, GAsyncReadyCallback callback,
                          gpointer data);
char *fb_handle_trace_nan_finish (GAsyncResult *result, gint64 *position, GError **error);
