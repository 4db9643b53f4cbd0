/* What the reference gives for a program's results: unrounded, and with their bounds. */
#pragma once

#include "gpu/reference/plain.h"
#include "ir/program.h"

typedef struct FbExpected FbExpected;

/* Computes them at once if that leaves memory to spare. Otherwise each look at a result computes it
 * anew, slab by slab, so @program and the memory at @inputs must last. */
FbExpected *fb_expected_new (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *inputs,
                             GError **error);
/* Always in slabs, of at most @budget bytes where the program can be cut that small. */
FbExpected *fb_expected_new_in_slabs (FbGpu *gpu, const FbProgram *program,
                                      const CUdeviceptr *inputs, gint64 budget);
void fb_expected_free (FbExpected *expected);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbExpected, fb_expected_free)

/* The most memory that it holds at any time. */
gint64 fb_expected_size (const FbExpected *expected);

/* @part has the result's cells from position @first of @axis on, and lies in @memory. */
typedef gboolean (*FbPartFunc) (const FbPlainTensor *part, int axis, gint64 first, GBytes *memory,
                                gpointer data, GError **error);
/* Calls @func for each part of a result, until one fails. */
gboolean fb_expected_visit (const FbExpected *expected, guint result, FbPartFunc func,
                            gpointer data, GError **error);
