/* The files that are made from the op declarations. */
#pragma once

#include "base/json.h"
#include "ops/op.h"

char *fb_write_op_reference (void);
char *fb_write_schema (void);

/* Whether two ops differ in nothing but their words and what they compute. */
static inline gboolean
fb_ops_are_alike (const FbOp *a, const FbOp *b)
{
  return a->inputs == b->inputs && a->outputs == b->outputs && a->attrs == b->attrs;
}
