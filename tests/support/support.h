/* What tests of every folder need. A helper that cannot do its job fails the test. */
#pragma once

#include "graph/file.h"

#include <gio/gio.h>

/* In these, JSON may be written with ' in place of ". */

JsonNode *fb_test_json (const char *format, ...) G_GNUC_PRINTF (1, 2);
JsonObject *fb_test_object (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* The text of a graph file. The argument is a whole file, or just the entries of "nodes". */
char *fb_test_graph_text (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* That graph, which may have errors. Its folder is fb_test_folder. */
FbGraph *fb_test_graph (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* Writes that graph as @name in fb_test_folder, and returns its path. */
char *fb_test_graph_file (const char *name, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* g_test_init, with a home, cache and so on of its own for each test, removed after it. */
void fb_test_init (int *argc, char ***argv);
/* Skips the running test, for which the GPU or NVIDIA's libraries cannot be had, as @why says. With
 * FUSEBOARD_TEST_REQUIRE_GPU=1 it fails the test instead. */
void fb_test_skip_without_gpu (const char *why);
/* A folder for the running test, removed after it. Needs fb_test_init. */
const char *fb_test_folder (void);
/* The path of @name there. */
char *fb_test_path (const char *name);
/* Writes @name there, with the folders that it needs, and returns its path. */
char *fb_test_write (const char *name, const void *contents, gssize length);
char *fb_test_read (const char *path);

/* The absolute path of a file in the build folder, "app/fuseboard", or among the sources,
 * "data/examples". Both are found from the test's own executable. */
char *fb_test_built (const char *relative);
char *fb_test_source (const char *relative);

typedef struct {
  int status; /* the exit code, or 128 plus the signal */
  char *out, *err;
  JsonObject *report; /* @out, if that is a JSON object */
} FbTestRun;

/* Runs `fuseboard` with the arguments, in fb_test_folder. */
FbTestRun *fb_test_cli (const char *argument, ...) G_GNUC_NULL_TERMINATED;
/* Runs any program there. @settings is NULL or a list of "NAME=value" for its environment. */
FbTestRun *fb_test_spawn (const char *const *argv, const char *const *settings);
void fb_test_run_free (FbTestRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTestRun, fb_test_run_free)

#define fb_assert_contains(text, part)                                                             \
  G_STMT_START                                                                                     \
  {                                                                                                \
    const char *text_ = (text), *part_ = (part);                                                   \
    if (!text_ || !strstr (text_, part_))                                                          \
      g_assertion_message_cmpstr (G_LOG_DOMAIN, __FILE__, __LINE__, G_STRFUNC,                     \
                                  #text " contains " #part, text_, "contains", part_);             \
  }                                                                                                \
  G_STMT_END
