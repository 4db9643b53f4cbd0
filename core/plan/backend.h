/* What the worker asks of a device. */
#pragma once

#include "ir/program.h"
#include "tensor/summary.h"

#include <gio/gio.h>
#include <json-glib/json-glib.h>

typedef enum {
  FB_ENGINES_CUDNN,
  FB_ENGINES_FASTEST,
  FB_ENGINES_CUDNN_ONLY,
  FB_ENGINES_AS_WRITTEN,
} FbEngines;

typedef enum {
  FB_EFFORT_PLAN,   /* a report without times; nothing is allocated or run */
  FB_EFFORT_VALUES, /* tensors by the quickest way, with an empty report: for probes */
  FB_EFFORT_FIRST,  /* each group runs on its first verified candidate */
  FB_EFFORT_TUNED,  /* the candidates race */
} FbEffort;

typedef struct {
  const FbProgram *program;
  FbEngines engines;
  FbEffort effort;
  gboolean live;    /* publish provisional results on the way */
  JsonObject *pins; /* NULL, or a candidate's "id" under its group's "key" */
  /* Trials, NULL-terminated or NULL. A suspect was open when a worker died, and is tried alone. */
  const char *const *suspects, *const *banned;
  GCancellable *cancellable;

  /* @report has the keys of docs/report.md that are the device's to give: "groups", "time_us",
   * "as_written", "rewrites", "whole_graph" and "diagnostics". @tensors has an FbTensor for each of
   * the program's results, or is NULL for a plan. Take a reference to either to keep it; the
   * tensors stay valid and unchanged through later runs. A run that succeeds ends with a final
   * call. */
  void (*publish) (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data);
  /* These two may be NULL, and are called from any thread. */
  void (*progress) (const char *text, int done, int total, gpointer data);
  /* Brackets work on a candidate that could take the process down. */
  void (*trial) (const char *trial, gboolean open, gpointer data);
  gpointer data;
} FbRequest;

typedef struct _FbBackend FbBackend;
typedef struct _FbRunner FbRunner; /* plan/runner.h */

/* One thread at a time may call run and reproduce. Any other may call the rest meanwhile. */
struct _FbBackend {
  /* The report's "device". */
  JsonObject *(*describe) (FbBackend *self);
  gboolean (*run) (FbBackend *self, const FbRequest *request, GError **error);
  /* NULL on the CPU. What @candidate of @group gives on the data that it was verified with, and
   * what the reference gives, for the output where they differ most. */
  gboolean (*reproduce) (FbBackend *self, const FbRequest *request, const char *group,
                         const char *candidate, FbTensor **found, FbTensor **expected,
                         GError **error);

  /* These take a published tensor, or any fb_tensor_view of one. */
  FbTensor *(*download) (FbBackend *self, const FbTensor *tensor, GError **error); /* row-major */
  /* @histogram may be NULL. */
  gboolean (*summarise) (FbBackend *self, const FbTensor *tensor, FbStats *stats,
                         FbHistogram *histogram, GError **error);
  gboolean (*shrink) (FbBackend *self, const FbTensor *tensor, gint64 block_rows,
                      gint64 block_columns, float *pixels, GError **error);

  /* Free its tensors first. */
  void (*free) (FbBackend *self);
};

/* The one symbol, "fb_gpu_module", of the GPU back end, which is loaded at run time. It links none
 * of NVIDIA's libraries: load them globally first, and then it, with lazy binding. */
typedef struct {
  /* An object for each GPU, as doctor reports them. */
  JsonArray *(*list_devices) (GError **error);
  /* The loaded libraries' versions, under "driver", "cudnn", "nvrtc" and "cublas". */
  JsonObject *(*versions) (void);
  FbBackend *(*open) (int ordinal, GError **error);
  /* Can only plan. @profile is cuDNN's JSON of a device's properties. */
  FbBackend *(*open_profile) (const char *profile, GError **error);
  char *(*read_profile) (int ordinal, GError **error);
  FbRunner *(*open_runner) (int ordinal, GError **error);
} FbGpuModule;
