/* The real server over a back end that misbehaves as the id of the graph's first output says, and
 * otherwise is the CPU's. It poses as two GPUs for "cuda". What waits, waits for a file called
 * "go" in the folder $FAULTY_GATE. */
#include "base/error.h"
#include "cpu/cpu.h"
#include "worker/server/execute.h"
#include "worker/server/server.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#define N_GPUS 2

typedef struct {
  FbBackend backend;
  FbBackend *cpu;
  int gpu; /* or -1 */
  int n_runs;
  gint n_downloads;
} Faulty;

static FbBackend *
cpu_of (FbBackend *self)
{
  return ((Faulty *)self)->cpu;
}

static gboolean
wait_at_gate (const FbRequest *request, GCancellable *cancellable, GError **error)
{
  g_autofree char *gate = g_build_filename (g_getenv ("FAULTY_GATE"), "go", NULL);

  request->progress ("waiting", 0, 0, request->data);
  while (!g_file_test (gate, G_FILE_TEST_EXISTS)) {
    if (g_cancellable_set_error_if_cancelled (cancellable, error))
      return FALSE;
    g_usleep (2000);
  }
  return TRUE;
}

static gboolean
misbehave (const char *how, const FbRequest *request, GError **error)
{
  if (g_str_has_prefix (how, "crash")) {
    /* Not the sanitizers' handler, which would turn it into an exit code. */
    signal (SIGSEGV, SIG_DFL);
    raise (SIGSEGV);
  }
  if (g_str_has_prefix (how, "hoard"))
    g_error ("failed to allocate 1099511627776 bytes");
  if (g_str_has_prefix (how, "fault"))
    return fb_fail (error, FB_ERROR_DEVICE_LOST, "An illegal memory access.");
  if (g_str_has_prefix (how, "wait"))
    return wait_at_gate (request, request->cancellable, error);
  if (g_str_has_prefix (how, "deaf"))
    return wait_at_gate (request, NULL, error);
  if (g_str_has_prefix (how, "sleep"))
    g_usleep (G_MAXINT);
  while (g_str_has_prefix (how, "spin"))
    g_thread_yield ();
  if (g_str_has_prefix (how, "chat")) {
    printf ("A library's debugging output\n");
    fflush (stdout);
  }
  return TRUE;
}

/* Three candidates, of which b misbehaves. They are tried together, but suspects alone. */
static gboolean
try_candidates (const char *how, const FbRequest *request, GError **error)
{
  static const char *const trials[] = { "a", "b", "c" };

  for (int alone = -1; alone < 3; alone++) {
    gboolean open[3];

    for (int i = 0; i < 3; i++) {
      gboolean is_suspect = g_strv_contains (request->suspects, trials[i]);
      open[i] =
        !g_strv_contains (request->banned, trials[i]) && (is_suspect ? i == alone : alone < 0);
      if (open[i])
        request->trial (trials[i], TRUE, request->data);
    }
    if (open[1] && !misbehave (how, request, error))
      return FALSE;
    for (int i = 0; i < 3; i++)
      if (open[i])
        request->trial (trials[i], FALSE, request->data);
  }
  return TRUE;
}

static gboolean
run (FbBackend *self, const FbRequest *request, GError **error)
{
  Faulty *faulty = (Faulty *)self;
  const char *how = ((FbResult *)request->program->results->pdata[0])->name;

  if (request->effort == FB_EFFORT_VALUES)
    return faulty->cpu->run (faulty->cpu, request, error);
  if (g_str_equal (how, "full") && g_atomic_int_get (&faulty->n_downloads) == 0)
    return fb_fail (error, FB_ERROR_NO_MEMORY, "The device is full.");
  if (!(g_str_has_suffix (how, "-in-trial") ? try_candidates : misbehave) (how, request, error))
    return FALSE;

  g_autoptr (GPtrArray) tensors = fb_cpu_run (request->program, FB_CPU_AS_TYPED, NULL, error);
  g_autoptr (JsonObject) report =
    fb_json_object ("groups", fb_json_from_array (json_array_new ()), "time_us",
                    fb_json_from_object (fb_json_object ("median", fb_json_real (1), NULL)), "runs",
                    fb_json_int (++faulty->n_runs), "suspects",
                    fb_json_int (g_strv_length ((char **)request->suspects)), "banned",
                    fb_json_strings (request->banned, -1), NULL);
  if (!tensors)
    return FALSE;
  if (g_str_equal (how, "wrong"))
    fb_tensor_set (tensors->pdata[0], 5, 1000);
  if (g_str_equal (how, "tune")) {
    if (request->live)
      request->publish (report, tensors, FALSE, request->data);
    if (!wait_at_gate (request, request->cancellable, error))
      return FALSE;
  }
  request->publish (report, tensors, TRUE, request->data);
  return TRUE;
}

/* The graph's own result, and that with one wrong cell. */
static gboolean
reproduce (FbBackend *self, const FbRequest *request, const char *group, const char *candidate,
           FbTensor **found, FbTensor **expected, GError **error)
{
  if (!g_str_equal (group, "group") || !g_str_equal (candidate, "b"))
    return fb_fail (error, FB_ERROR_INVALID, "There is no such candidate.");

  g_autoptr (GPtrArray) tensors = fb_cpu_run (request->program, FB_CPU_AS_TYPED, NULL, error);
  *expected = fb_tensor_share (tensors->pdata[0]);
  *found = fb_tensor_convert (*expected, &(*expected)->type, error);
  fb_tensor_set (*found, 5, 1000);
  return TRUE;
}

static JsonObject *
describe (FbBackend *self)
{
  int gpu = ((Faulty *)self)->gpu;
  g_autofree char *name = g_strdup_printf ("Faulty %d", gpu);

  return fb_json_object ("kind", fb_json_string ("cpu"), "name", fb_json_string (name), "uuid",
                         fb_json_string (gpu < 0 ? NULL : name), NULL);
}

static FbTensor *
download (FbBackend *self, const FbTensor *tensor, GError **error)
{
  g_atomic_int_inc (&((Faulty *)self)->n_downloads);
  return cpu_of (self)->download (cpu_of (self), tensor, error);
}

static gboolean
summarise (FbBackend *self, const FbTensor *tensor, FbStats *stats, FbHistogram *histogram,
           GError **error)
{
  return cpu_of (self)->summarise (cpu_of (self), tensor, stats, histogram, error);
}

static gboolean
shrink (FbBackend *self, const FbTensor *tensor, gint64 block_rows, gint64 block_columns,
        float *pixels, GError **error)
{
  return cpu_of (self)->shrink (cpu_of (self), tensor, block_rows, block_columns, pixels, error);
}

static void
free_faulty (FbBackend *self)
{
  cpu_of (self)->free (cpu_of (self));
  g_free (self);
}

static FbBackend *
open_faulty (const char *name, char **why, GError **error)
{
  int gpu = g_str_has_prefix (name, "cuda:") ? name[5] - '0' : g_str_equal (name, "cuda") ? 0 : -1;
  if (gpu >= N_GPUS) {
    fb_fail (error, FB_ERROR_DEVICE, "There is no such GPU.");
    return NULL;
  }

  Faulty *faulty = g_new (Faulty, 1);
  *faulty = (Faulty){ { describe, run, reproduce, download, summarise, shrink, free_faulty },
                      fb_cpu_backend_new (),
                      gpu };
  return &faulty->backend;
}

int
main (void)
{
  setrlimit (RLIMIT_CORE, &(struct rlimit){ 0 });
  return fb_server_main (open_faulty);
}
