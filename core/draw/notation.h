/* Attributes as people read and type them: [M, 4*K] without quotes, slices as in NumPy, and pairs
 * as K = D, N = 4*D. */
#pragma once

#include "graph/graph.h"

char *fb_notation_format (FbAttrKind kind, JsonNode *value);
/* A few characters for a node's face: a fill is its kind or its file, and a long list is cut. */
char *fb_notation_abridge (FbAttrKind kind, JsonNode *value);
/* NULL for blank text. Text that makes no sense becomes a string, for inference to explain. */
JsonNode *fb_notation_parse (FbAttrKind kind, const char *text);
