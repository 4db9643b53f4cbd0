/* A client with all that it has signalled, and ways to wait for it. */
#pragma once

#include "base/error.h"
#include "support.h"
#include "worker/client/handle.h"

typedef struct {
  FbClient *client;
  JsonObject *report; /* the latest */
  int n_provisional, n_final;
  GString *statuses; /* a line for each */
  int n_states[FB_CLIENT_FAILED + 1];
  GString *progress; /* a line for each since the latest run or change of state */
} Rig;

/* What the next clients start: the real worker, the faulty one, or any program. */
void use_real_worker (void);
void use_faulty_worker (void);
void use_worker (const char *path);
/* Writes a shell script into the test's folder, and returns its path. */
char *write_script (const char *name, const char *body);
/* Lets the faulty worker go on. */
void open_gate (void);

Rig *rig_new (const char *device, const char *via);
void rig_free (Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Rig, rig_free)

/* A rig with the real worker, ready on @device. NULL, with the test skipped, for a missing GPU. */
Rig *rig_new_ready (const char *device);
/* Adds a test that gets such a rig. */
void add_device_test (const char *path, const char *device, void (*test) (Rig *rig));

#define WAIT_UNTIL(condition)                                                                      \
  while (!(condition))                                                                             \
  iterate ()
/* One turn of the main loop, of 10 ms at most. */
void iterate (void);

/* Starts a live run of a graph, written as for fb_test_graph_text. */
void rig_start (Rig *rig, const char *graph);
void rig_start_job (Rig *rig, const char *graph, FbJob job);
/* Waits for the final report, which the rig owns. */
JsonObject *rig_finish (Rig *rig);
JsonObject *rig_run (Rig *rig, const char *graph);
/* Waits until the faulty worker stands at its gate. */
void rig_wait_at_gate (Rig *rig);

/* Twice the cells 0 to 11, as [3, 4], in an output of that id. Its input is x, its node twice. */
char *doubling_graph (const char *output);
/* Asserts that the rig's report is that graph's. */
void assert_doubled (Rig *rig, const char *output);

/* A member of nested objects, by a path such as "outputs/y/max"; a number picks from a list. */
JsonNode *json_at (JsonObject *object, const char *path);
double real_at (JsonObject *object, const char *path);
const char *text_at (JsonObject *object, const char *path);

/* As a callback whose data is a GAsyncResult **, for await. */
void keep_result (GObject *source, GAsyncResult *result, gpointer data);
GAsyncResult *await (GAsyncResult **result);
FbSummary summarise (FbHandle *handle);
FbDifference compare (FbHandle *found, FbHandle *expected);
FbTensor *download (FbHandle *handle, GError **error);

/* Whether the process is there, and no zombie. */
gboolean is_alive (int pid);
int parent_of (int pid);
/* Writes f32 [@count] values from @first on, one apart, as a tensor file in the test's folder. */
void write_ramp (const char *name, gint64 count, double first);
