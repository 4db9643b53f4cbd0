/* An ONNX model while it is being written. A value is known by its name, which the draft owns. */
#pragma once

#include "interop/common/export.h"
#include "tensor/fill.h"

FbOnnxDraft *fb_onnx_draft_new (const char *title);
void fb_onnx_draft_free (FbOnnxDraft *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbOnnxDraft, fb_onnx_draft_free)

/* ONNX's number for @dtype. */
/* Opset 20 has no storage dtypes, so their values are held as i8, u8 or f32. */
FbDtype fb_onnx_held_dtype (FbDtype dtype);
int fb_onnx_element_type (FbDtype dtype);
/* @wanted, with a number after it if it has been given out before. */
const char *fb_onnx_draft_reserve (FbOnnxDraft *self, const char *wanted);
/* Gives a node's output the reserved @name when the model is finished. Until then it goes by
 * @value. FALSE if @value is no node's output, or has been renamed already. */
gboolean fb_onnx_draft_rename (FbOnnxDraft *self, const char *value, const char *name);

/* These take reserved names. */
void fb_onnx_draft_add_input (FbOnnxDraft *self, const char *name, const FbType *type);
void fb_onnx_draft_add_output (FbOnnxDraft *self, const char *name, const FbType *type);
/* An initializer whose values are made only when it is written. */
void fb_onnx_draft_add_weight (FbOnnxDraft *self, const char *name, const FbType *type,
                               const FbFill *fill);
/* An initializer of the row-major @data. Equal ones are shared. */
const char *fb_onnx_draft_add_constant (FbOnnxDraft *self, const FbType *type, const void *data);

/* Returns its first output. Its name starts with @scope. */
const char *fb_onnx_draft_add_node (FbOnnxDraft *self, const char *scope, const char *op,
                                    const char *const *inputs, gsize n_inputs);
/* These add to the latest node. */
const char *fb_onnx_draft_add_node_output (FbOnnxDraft *self);
void fb_onnx_draft_set_int (FbOnnxDraft *self, const char *name, gint64 value);
void fb_onnx_draft_set_ints (FbOnnxDraft *self, const char *name, const gint64 *values, int count);
void fb_onnx_draft_set_real (FbOnnxDraft *self, const char *name, double value);
void fb_onnx_draft_set_text (FbOnnxDraft *self, const char *name, const char *value);

/* Applies the new names, and drops what no output needs. Only what follows may be called then. */
void fb_onnx_draft_finish (FbOnnxDraft *self);
/* Whether its weights belong in a file of their own. */
gboolean fb_onnx_draft_is_large (const FbOnnxDraft *self);
/* The model with its weights inside. */
GBytes *fb_onnx_draft_pack (FbOnnxDraft *self, GError **error);
/* Writes the model to @path and its weights, one at a time, to @path.data. Returns both paths. If
 * it fails, older files stay as they are. */
GStrv fb_onnx_draft_save (FbOnnxDraft *self, const char *path, GError **error);
