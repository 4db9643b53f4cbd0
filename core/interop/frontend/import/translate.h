/* Says a node of cudnn-frontend's as one of ours. */
#pragma once

#include "interop/frontend/import/foreign.h"

/* The ports are FbForeignPorts under our names. */
typedef struct {
  const char *op;
  JsonObject *attrs;
  GArray *inputs, *outputs;
  JsonArray *views;   /* not NULL if the node is a chain of {op, attrs} in place of @op */
  GPtrArray *guesses; /* of text: what the JSON does not hold, and what stands in for it */
} FbTranslation;

/* The inputs of @node have their shapes, unless they lie behind an error. Fails, saying why, if no
 * op of ours computes the same. Clear @translation either way. */
gboolean fb_translate (const FbForeignNode *node, FbTranslation *translation, GError **error);
void fb_translation_clear (FbTranslation *translation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbTranslation, fb_translation_clear)

/* A fill for the input @tensor where random values would be invalid or senseless, as they are for
 * offsets, indices, lengths and scales. Else NULL. */
JsonObject *fb_translate_fill (const FbForeignTensor *tensor);
