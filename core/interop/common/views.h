/* Says in a graph's own nodes how one tensor is a view of another. */
#pragma once

#include "base/json.h"
#include "ir/program.h"

/* Appends to @steps an {op, attrs} for each node that turns a tensor of type @from into @to, where
 * both name the same cells of memory. */
void fb_views_between (JsonArray *steps, const FbType *from, const FbType *to);
/* The same, for those that lead from the base of @value to @value. */
void fb_views_from_base (JsonArray *steps, const FbValue *value);

/* Whether the two differ by axes of extent 1 alone, in shape and in strides. */
gboolean fb_views_are_alike (const FbType *a, const FbType *b);

/* Sets "layout" or "strides" in @attrs, unless @type is row-major and @always is FALSE. */
void fb_views_write_layout (JsonObject *attrs, const FbType *type, gboolean always);
