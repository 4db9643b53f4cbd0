/* What PyTorch, ONNX and cuDNN call our ops, attributes, ports and values. Spellings count as one
 * that differ in letter case, underscores, a module ("torch.nn.", "aten::") or an ending ("2d",
 * "_FWD"). */
#pragma once

#include "ops/op.h"

/* The op that is called @name, here or there, or NULL. Unless @attrs is NULL it gets the attributes
 * that the name implies, or NULL: avg_pool2d is a resample with a mode. A null among them is an
 * attribute that must not be set. */
const FbOp *fb_op_translate (const char *name, JsonObject **attrs);
/* A foreign name of @op that begins with @start, or NULL. */
char *fb_op_complete (const FbOp *op, const char *start);

/* For "Did you mean …?": a translation, or else a slip of the fingers. Each is NULL if nothing is
 * near, since no suggestion is better than a far one. */
const FbOp *fb_op_suggest (const char *name, JsonObject **attrs);
/* For the name of an attribute, a port, a choice or a dtype. A @count of -1 means up to a NULL. */
const char *fb_name_suggest (const char *name, const char *const *names, int count);
