/* Keeps a graph's inputs on the GPU between runs, so that an edit makes or loads only what changed.
 */
#pragma once

#include "gpu/runtime/device.h"
#include "plan/backend.h"

typedef struct FbInputs FbInputs;

FbInputs *fb_inputs_new (FbGpu *gpu);
void fb_inputs_free (FbInputs *inputs);

/* The memory of an input or a constant. Take a reference to keep it past the next fb_inputs_trim.
 */
GBytes *fb_inputs_get (FbInputs *inputs, const FbValue *source, GError **error);
/* New memory with the same contents, which the caller owns and may write. */
GBytes *fb_inputs_make (FbInputs *inputs, const FbValue *source, GError **error);
void fb_inputs_forget (FbInputs *inputs);
/* @request, or with NULL nobody, hears how many are loaded of those that fb_inputs_trim missed. */
void fb_inputs_report_to (FbInputs *inputs, const FbRequest *request);
/* Returns the bytes that the sources of @program still need. Of the others, the latest are kept up
 * to @spare bytes. */
gint64 fb_inputs_trim (FbInputs *inputs, const FbProgram *program, gint64 spare);
