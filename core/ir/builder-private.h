/* What builder.c shares with the reverse pass. */
#pragma once

#include "ir/builder.h"

struct _FbBuilder {
  FbProgram *program;
  const char *node;
  gboolean is_backward; /* of the next primitives */

  /* These three are NULL until gradient.c needs them. */
  GHashTable *surrogates;
  GPtrArray *passes;
  GArray *obstacles;
};
