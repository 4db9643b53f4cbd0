/* What the Python package calls, through ctypes, so that one build serves every Python. It is
 * private to the package. Texts are JSON, to be freed with fb_python_free_text. */
#pragma once

#include "dlpack.h"
#include "graph/graph.h"
#include "plan/runner.h"

void fb_python_free_text (char *text);
void fb_python_free_error (GError *error);

/* Whether the importer has a rule for the ATen op @name, such as "addmm". */
gboolean fb_python_has_rule (const char *name);

/* @name is "cpu" or "cuda:N". It stays open. */
FbRunner *fb_python_open_device (const char *name, GError **error);
char *fb_python_describe_device (FbRunner *runner);

/* Fails if the graph has an error. */
FbGraph *fb_python_open_graph (const char *path, GError **error);
void fb_python_close_graph (FbGraph *graph);
/* As fb_graph_fit, but from the file's own dimensions on. */
gboolean fb_python_fit_graph (FbGraph *graph, const char *dims, const char *shapes, GError **error);
/* Its "dims"; its "inputs" by flat name, each {dtype, shape, strides, weight}; and its "outputs",
 * each {dtype, shape, strides, updates} as a call gives them. */
char *fb_python_describe_graph (FbGraph *graph, GError **error);
gboolean fb_python_write_graph (FbGraph *graph, const char *path, GError **error);

/* The flat name of the input that @output updates, or NULL. */
char *fb_python_find_updated (FbGraph *graph, const char *output);

typedef struct FbPythonPlan FbPythonPlan;

/* The graph as it is now, with the inputs in the list @names for arguments. See FbRunner. */
FbPythonPlan *fb_python_load (FbRunner *runner, FbGraph *graph, const char *names,
                              const char *engines, gboolean quick, GError **error);
void fb_python_unload (FbPythonPlan *plan);
gint64 fb_python_get_scratch (FbPythonPlan *plan);
/* For the CPU. Tensors of another dtype or layout are converted. A result that updates an argument
 * is NULL. */
gboolean fb_python_call (FbPythonPlan *plan, const FbDlTensor *const *arguments,
                         const FbDlTensor *const *results, GError **error);
/* For a GPU, where each microsecond of ctypes and DLPack counts. @pointers has an FbDlTensor for
 * each argument, the addresses of the results and of the scratch memory, and the stream, with NULL
 * where FbCallTensors allows it. */
gboolean fb_python_queue (FbPythonPlan *plan, const gpointer *pointers, GError **error);
gboolean fb_python_check (FbPythonPlan *plan, GError **error);
