/* The first run on machines that people have. This machine's real libraries are found too, so where
 * no set may suit, the card is one that no real NVRTC knows. */
#include "machine.h"
#include "worker/rig.h"

#include <unistd.h>

#define TORCH_12_8                                                                                 \
  {                                                                                                \
    "91002 12080", "12 8 75 80 86 89 90 100 120", "120800"                                         \
  }
#define GOOD_12                                                                                    \
  {                                                                                                \
    "99900 12090", "12 9 75 80 86 89 90 100 103 120 121 990", "120900"                             \
  }
#define GOOD_13                                                                                    \
  {                                                                                                \
    "99800 13000", "13 0 75 80 86 89 90 100 103 120 121 990", "130000"                             \
  }

typedef struct {
  const char *name;
  Machine machine;
  const char *card; /* that `auto` takes, or NULL for the CPU */
  /* Parts of the text that stands at a path in doctor's report, as "path=part". */
  const char *reported[5];
} Case;

static const Case cases[] = {
  { "old-cudnn-is-active",
    { "12020 86", TORCH_12_8, .own = GOOD_12 },
    "Card 86",
    { "libraries/cudnn/origin=own folder", "libraries/nvrtc/version=12.9",
      "libraries/cudnn/others/0=/venv/", "libraries/cudnn/unsuitable=is cuDNN 9.10.2, and 9.14" } },
  { "cuda-13-on-a-cuda-12-driver",
    { "12020 990", GOOD_13, GOOD_12 },
    "Card 990",
    { "libraries/cudnn/version=9.99.0", "libraries/nvrtc/version=12.9",
      "libraries/cublas/version=12.9.0",
      "libraries/cudnn/unsuitable=built for CUDA 13, and the driver runs CUDA 12" } },
  { "cuda-12-on-a-cuda-13-driver",
    { "13000 75", GOOD_12, GOOD_13 },
    "Card 75",
    { "libraries/cudnn/origin=VIRTUAL_ENV", "libraries/nvrtc/version=12.9" } },
  { "nvrtc-is-older-than-the-card",
    { "12080 120", { "91900 12040", "12 4 75 80 86 89 90", "120400" }, .own = GOOD_12 },
    "Card 120",
    { "libraries/cudnn/version=9.19.0",
      "libraries/nvrtc/unsuitable=NVRTC 12.4, which cannot compile for the Card 120 (sm_120)" } },
  { "only-another-set-knows-the-card",
    { "13000 990", { "91900 12080", "12 8 90 100 120", "120800" }, GOOD_13 },
    "Card 990",
    { "libraries/cudnn/version=9.98.0", "libraries/cudnn/unsuitable=needs the NVRTC of CUDA 12" } },
  { "no-nvrtc-knows-the-card",
    { "12080 990", { "91900 12080", "12 8 90 100 120", "120800" } },
    NULL,
    { "device/why=NVRTC 12.8, which cannot compile for the Card 990",
      "device/why=pip install nvidia-cudnn-cu12 nvidia-cuda-nvrtc-cu12", "unusable/0/id=cuda:0" } },
  { "nvrtc-knows-one-of-two-cards",
    { "12080 990 980", { "91900 12080", "12 8 980", "120800" } },
    "Card 980",
    { "devices/0/id=cuda:1", "unusable/0/why=cannot compile for the Card 990" } },
  { "a-copy-that-aborts",
    { "12020 990", { "0" }, GOOD_12 },
    "Card 990",
    { "libraries/cudnn/unsuitable=does not load" } },
  { "pascal",
    { "12020 61", GOOD_12 },
    NULL,
    { "device/why=The Card 61 is sm_61, and cuDNN needs sm_75", "devices/0/why=sm_61",
      "unusable/0/arch=sm_61" } },
  { "volta-beside-ada",
    { "12020 70 89", GOOD_12 },
    "Card 89",
    { "devices/0/id=cuda:1", "unusable/0/why=sm_70" } },
  { "cuda-11-driver",
    { "11040 86", GOOD_12 },
    NULL,
    { "device/why=runs CUDA 11.4", "libraries/driver/fix=525" } },
  { "no-card", { "12020", GOOD_12 }, NULL, { "device/why=sees no GPU" } },
  { "full-card", { "12020 -86", GOOD_12 }, NULL, { "device/why=out of memory" } },
  { "full-card-beside-a-free-one", { "12020 -86 89", GOOD_12 }, "Card 89" },
};

static void
assert_reported (JsonObject *report, const char *expectation)
{
  g_auto (GStrv) parts = g_strsplit (expectation, "=", 2);
  JsonNode *node = json_at (report, parts[0]);
  g_autofree char *text = node ? fb_json_format (node, FB_JSON_LINE) : g_strdup (parts[0]);

  fb_assert_contains (text, parts[1]);
}

static void
write_graph (void)
{
  g_autofree char *graph = doubling_graph ("y");

  g_free (fb_test_graph_file ("g.fuse.json", "%s", graph));
}

static void
assert_runs_on_cpu (const char *setting, const char *why)
{
  write_graph ();
  g_autoptr (FbTestRun) run = machine_run (setting, "run g.fuse.json --json");
  g_autoptr (FbTestRun) demanded = machine_run (setting, "run g.fuse.json --device cuda");

  g_assert_cmpint (run->status, ==, 0);
  g_assert_cmpfloat (real_at (run->report, "outputs/y/max"), ==, 22);
  g_assert_cmpstr (text_at (run->report, "device/kind"), ==, "cpu");
  fb_assert_contains (text_at (run->report, "device/why"), why);
  g_assert_cmpint (demanded->status, ==, 3);
}

static void
test_case (gconstpointer data)
{
  const Case *c = data;

  machine_install (&c->machine);
  g_autoptr (FbTestRun) doctor = machine_run (NULL, "doctor --json");
  g_assert_cmpint (doctor->status, ==, 0);
  for (const char *const *expectation = c->reported; *expectation; expectation++)
    assert_reported (doctor->report, *expectation);
  if (c->card)
    g_assert_cmpstr (text_at (doctor->report, "device/name"), ==, c->card);
  else
    assert_runs_on_cpu (NULL, text_at (doctor->report, "device/why"));
}

static void
test_doctor_in_words (void)
{
  machine_install (&(Machine){ "12020 61 86", TORCH_12_8, .own = GOOD_12 });
  g_autoptr (FbTestRun) doctor = machine_run (NULL, "doctor");

  fb_assert_contains (doctor->out, "cuda:0 (Card 61) cannot be used.");
  fb_assert_contains (doctor->out, "9.10.2");
  fb_assert_contains (doctor->out, "Graphs run on Card 86.");
}

/* cuDNN would start, and abort at its first heuristics. */
static void
test_cudnn_lacks_a_part (void)
{
  g_autofree char *part = fb_test_path (ACTIVE_CUDNN "/libcudnn_graph.so.9");
  g_autofree char *any = fb_test_built ("tests/machines/stand-in-libcublasLt.so.13.so");

  machine_install (&(Machine){ "12020 990", GOOD_12, GOOD_12 });
  g_assert_no_errno (symlink (any, part));

  g_autoptr (FbTestRun) doctor = machine_run (NULL, "doctor --json");
  assert_reported (doctor->report, "libraries/cudnn/origin=pip's user folder");
  assert_reported (doctor->report, "libraries/cudnn/unsuitable=libcudnn_ops.so.9");
}

/* No machine has the cuBLASLt of CUDA 99, so its NVRTC is a stand-in under that name. */
static void
test_cublas_is_required (void)
{
  g_autofree char *nvrtc = fb_test_path (ACTIVE_CUDNN "/libnvrtc.so.99");
  g_autofree char *any = fb_test_built ("tests/machines/stand-in-libnvrtc.so.12.so");

  machine_install (&(Machine){ "99000 990", { "91900 99000" } });
  g_assert_no_errno (symlink (any, nvrtc));
  g_free (fb_test_write (ACTIVE_CUDNN "/libnvrtc.so.99.numbers", "99 0 990", -1));
  assert_runs_on_cpu (NULL, "libcublasLt.so.99 was not found. Get libraries that suit with `pip");
}

static void
test_crash_while_opening (void)
{
  machine_install (&(Machine){ "12020 86", GOOD_12 });
  assert_runs_on_cpu ("STAND_IN_ABORTS=start", "The GPU could not be opened. The worker crashed");
}

static void
test_missing_library_is_not_remembered (void)
{
  static const char plan[] = "plan g.fuse.json --target h200 --json";

  machine_install (&(Machine){ NULL, GOOD_12 });
  write_graph ();

  g_autoptr (FbTestRun) lacking = machine_run ("STAND_IN_ABORTS=heuristics", plan);
  g_assert_cmpint (lacking->status, ==, 3);
  fb_assert_contains (lacking->out, "lacks a library");
  fb_assert_contains (lacking->out, "cublasLtGetVersion");

  g_autoptr (FbTestRun) mended = machine_run (NULL, plan);
  g_assert_cmpint (mended->status, ==, 0);
  g_assert_null (strstr (mended->out, "crash"));
}

/* Planning takes the set that a run would, and else one that the driver cannot run. */
static void
test_planning (void)
{
  static const char plan[] = "plan g.fuse.json --target h200 --json";

  machine_install (&(Machine){ "12020 86", GOOD_13, .own = GOOD_12 });
  write_graph ();
  g_autoptr (FbTestRun) alike = machine_run (NULL, plan);
  g_assert_cmpint (alike->status, ==, 0);
  g_assert_cmpstr (text_at (alike->report, "device/cudnn"), !=, "9.98.0");

  machine_install (&(Machine){ "11040 61" });
  g_autoptr (FbTestRun) any = machine_run (NULL, plan);
  g_assert_cmpstr (text_at (any->report, "device/cudnn"), ==, "9.98.0");
}

static void
test_memory_cap (void)
{
  static const struct {
    const char *setting;
    double memory;
  } caps[] = {
    { "FUSEBOARD_GPU_MEMORY=8GB", 0x1p33 },
    { "FUSEBOARD_GPU_MEMORY=1.5 gib", 0x1.8p30 },
    { "FUSEBOARD_GPU_MEMORY=512M", 0x1p29 },
    { "FUSEBOARD_GPU_MEMORY=", 0x1.8p34 },
    { "FUSEBOARD_GPU_MEMORY=100GB", 0x1.8p34 },
    { "FUSEBOARD_GPU_MEMORY=8" },
    { "FUSEBOARD_GPU_MEMORY=-1GB" },
    { "FUSEBOARD_GPU_MEMORY=7,5GB" },
  };

  machine_install (&(Machine){ "12020 86", GOOD_12 });
  for (guint i = 0; i < G_N_ELEMENTS (caps); i++) {
    g_autoptr (FbTestRun) doctor = machine_run (caps[i].setting, "doctor --json");

    if (caps[i].memory)
      g_assert_cmpfloat (real_at (doctor->report, "device/memory"), ==, caps[i].memory);
    else
      assert_reported (doctor->report, "device/why=Give a size with its unit");
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  for (const Case *c = cases; c < cases + G_N_ELEMENTS (cases); c++) {
    g_autofree char *path = g_strconcat ("/machines/", c->name, NULL);

    g_test_add_data_func (path, c, test_case);
  }
  g_test_add_func ("/machines/doctor-in-words", test_doctor_in_words);
  g_test_add_func ("/machines/cudnn-lacks-a-part", test_cudnn_lacks_a_part);
  g_test_add_func ("/machines/cublas-is-required", test_cublas_is_required);
  g_test_add_func ("/machines/crash-while-opening", test_crash_while_opening);
  g_test_add_func ("/machines/missing-library-is-not-remembered",
                   test_missing_library_is_not_remembered);
  g_test_add_func ("/machines/planning", test_planning);
  g_test_add_func ("/machines/memory-cap", test_memory_cap);
  return g_test_run ();
}
