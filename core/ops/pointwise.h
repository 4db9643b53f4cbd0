/* For ops that work on each element by itself. An op's variant is its FbFunction. */
#pragma once

#include "ops/call.h"

/* Broadcasts and promotes as many inputs as the variant takes. */
gboolean fb_pointwise_infer (FbCall *call);
void fb_pointwise_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out);

extern const FbPort fb_ports_x[], fb_ports_ab[], fb_ports_y[];
extern const FbAttr fb_attrs_dtype[];

/* Declares an op whose only attribute is dtype. The first of the rest is its formula. */
#define FB_ELEMENTWISE(op, FN, infer_with, expand_with, ports, group, sentence, ...)               \
  const FbOp fb_op_##op = {                                                                        \
    .name = #op,                                                                                   \
    .category = (group),                                                                           \
    .summary = (sentence),                                                                         \
    .inputs = (ports),                                                                             \
    .outputs = fb_ports_y,                                                                         \
    .attrs = fb_attrs_dtype,                                                                       \
    .variant = FB_FN_##FN,                                                                         \
    .infer = (infer_with),                                                                         \
    .expand = (expand_with),                                                                       \
    .formula = __VA_ARGS__,                                                                        \
  }
