/* Values written out in a graph file, and the fills of inputs. */
#pragma once

#include "ops/call.h"

/* The row-major shape of a number or of nested lists, and the dtype that they are written in: bool,
 * i32, i64 where that is needed, or f32. Errors blame the attribute @attr. */
gboolean fb_values_measure (FbCall *call, const char *attr, JsonNode *json, FbType *type);
/* What fb_values_measure called @type, without loss: as f64 or i64. NULL refuses the node. */
FbTensor *fb_values_load (FbCall *call, JsonNode *json, const FbType *type);

/* Checks the attribute "fill". If @type has the rank 0 it is given the shape of the fill, where
 * that has one, and a file gives its dtype unless one is written. @fill may be NULL. */
gboolean fb_fill_read (FbCall *call, FbType *type, FbFill *fill);

#define FB_SEED_ATTR                                                                               \
  {                                                                                                \
    "seed", FB_ATTR_WHOLE, "Nodes with one seed drop the same cells.",                             \
      .unset = "the node's flat name"                                                              \
  }
/* Dropout's mask, a bool in the shape of @like: where an f32 uniform fill with the attribute "seed"
 * is at least @p. */
FbValue *fb_draw_kept (FbCall *call, FbBuilder *b, const FbType *like, double p);
