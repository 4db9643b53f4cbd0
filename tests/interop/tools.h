/* The other tools, which the tests install when they first need them. */
#pragma once

#include "samples.h"

typedef struct {
  GStrv environment; /* from before the test's home was isolated: pip's settings lie there */
} FbTools;

/* The last release of cudnn-frontend that reads JSON 1.0, the first that reads 2.0, and the newest.
 */
#define FB_FRONTEND_1 "1.26.0"
#define FB_FRONTEND_2 "1.27.0"
#define FB_FRONTEND_NEWEST "1.35.1"

/* fb_test_init, for tests that start a worker. */
void fb_tools_init (int *argc, char ***argv);

/* The path of any Python, and of one that has PyTorch. */
char *fb_tools_python (const FbTools *tools);
char *fb_tools_torch (const FbTools *tools);
/* The path of one that has ONNX and ONNX Runtime. */
char *fb_tools_onnx_runtime (const FbTools *tools);
/* The folder that holds that release's C++ headers, and its package for @python. */
char *fb_tools_frontend (const FbTools *tools, const char *python, const char *release);

/* Fails the test if the program fails. With @frontend it can import that, and cuDNN loads. */
void fb_tools_spawn (const char *const *argv, const char *frontend);
/* The same for tests/interop/@script, given the test's folder and @argument, which may be NULL. */
void fb_tools_run (const char *python, const char *script, const char *frontend,
                   const char *argument);
/* Compiles the C++ file @path with @flags, against the headers in @frontend. */
void fb_tools_compile (const char *path, const char *frontend, const char *const *flags);

/* Writes the export and the inputs of @sample into the test's folder. FALSE if it is refused. */
gboolean fb_tools_export (const FbSample *sample, FbExportRequest request, gboolean with_inputs);
/* Checks the outputs that an export of @sample saved, as fb_sample_check does. */
guint fb_tools_check (const FbSample *sample, gboolean on_gpu, gboolean may_lack);
