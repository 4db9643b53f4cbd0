/* Writes primitives as statements of PyTorch, for the body of a function. */
#pragma once

#include "interop/common/code.h"
#include "interop/common/exporter.h"

typedef struct _FbTorch FbTorch;

FbTorch *fb_torch_new (const FbExporter *exporter);
/* For the function of a pass, whose paths start with @prefix. That must outlive it. */
FbTorch *fb_torch_new_within (const FbExporter *exporter, const char *prefix);
void fb_torch_free (FbTorch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTorch, fb_torch_free)

/* Appends `def @name(...):` to @out, with a parameter for each of @sources. */
void fb_torch_begin_function (FbTorch *self, GString *out, const char *name, GPtrArray *sources);
/* Appends the body, and a return of the results. */
void fb_torch_end_function (FbTorch *self, GString *out, GPtrArray *sources);
/* Appends the body alone. */
void fb_torch_append_body (FbTorch *self, GString *out, GPtrArray *sources);
/* The statements so far, which the caller may add to. */
GString *fb_torch_body (FbTorch *self);

/* Those of its variables. */
FbNames *fb_torch_names (FbTorch *self);
/* From here on @value is read as @variable. */
void fb_torch_bind (FbTorch *self, const FbValue *value, const char *variable);
/* Whether it is one number, which is written out wherever it is read. */
gboolean fb_torch_is_constant (const FbValue *value);
/* Gives @value a variable, which the caller assigns. */
const char *fb_torch_declare (FbTorch *self, const FbValue *value);
/* Writes those of @prims that are not yet written. The values of @kept, which may be NULL, get
 * variables; others may be folded into the expression that reads them. */
void fb_torch_write (FbTorch *self, GPtrArray *prims, GPtrArray *kept);
/* The variable of @value. That of a view or a constant is assigned now if need be. */
const char *fb_torch_variable (FbTorch *self, const FbValue *value);

/* "torch.bfloat16". */
const char *fb_torch_dtype (FbDtype dtype);

/* The docstring, which @text opens, and the graph's title and note. */
char *fb_torch_heading (const FbExporter *exporter, const char *text);
/* Appends `def make_inputs()`. */
void fb_torch_write_inputs (const FbExporter *exporter, GString *out, GPtrArray *sources);
