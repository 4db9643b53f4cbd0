/* Every input of a document, once for each pass that it stands in: what the overrides work on. */
#pragma once

#include "graph/private.h"

typedef struct {
  char *name; /* its flat name */
  FbNode *node;
  FbType type;         /* of rank 0 if it has none */
  JsonObject *fill;    /* as it holds in this pass, or NULL */
  const char *archive; /* that has it */
} FbPassInput;

/* Of FbPassInput. */
GArray *fb_pass_inputs_list (FbGraph *graph);
/* From each flat name to its entry. */
GHashTable *fb_pass_inputs_index (GArray *inputs);

/* Both take @fill. The first is for all the passes that the node has. The second is for one alone,
 * which inside a block goes into @fills, for fb_graph_set_fills. */
void fb_input_set_fill (FbNode *node, JsonNode *fill);
void fb_pass_input_set_fill (const FbPassInput *input, JsonNode *fill, JsonObject *fills);

/* Adds the note "@path @what: @names", unless there are no names. */
void fb_graph_remark (FbGraph *graph, const char *path, const char *what, GPtrArray *names);
