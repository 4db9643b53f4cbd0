/* A graph of cudnn-frontend's as its JSON has it, with the dialects' differences gone. */
#pragma once

#include "base/each.h"
#include "base/json.h"
#include "tensor/type.h"

/* Eight times what cuDNN takes in one graph. Each node is inferred as it is added, which is slow
 * for many more. */
#define FB_FOREIGN_MAX_NODES 2000

typedef struct _FbForeignNode FbForeignNode;

typedef struct {
  JsonObject *json;
  const char *name;       /* "" if it has none */
  const char *dtype_name; /* its own or the context's, or NULL */
  gboolean has_dtype;     /* whether that is one of ours, and so in @type */
  gboolean has_strides;
  FbType type;         /* of rank 0 where the shape is left to inference */
  guint repeated_axes; /* a bit for each axis longer than 1 whose stride is 0 */
  gboolean is_virtual;
  gboolean is_by_name;     /* the nodes refer to it by its name, and not by a uid */
  gboolean has_namesake;   /* an earlier node writes a tensor that the JSON cannot tell from it */
  FbForeignNode *producer; /* NULL for an input */
  GPtrArray *users;        /* of FbForeignNode, once for each port */
} FbForeignTensor;

typedef struct {
  const char *name;
  FbForeignTensor *tensor;
} FbForeignPort;

struct _FbForeignNode {
  JsonObject *json;
  const char *tag;
  const char *name;            /* "" if it has none */
  GPtrArray *inputs, *outputs; /* of FbForeignPort */
};

typedef struct {
  JsonObject *json;
  GPtrArray *tensors; /* of FbForeignTensor: those that a node names */
  GPtrArray *nodes;   /* of FbForeignNode, each after those that it reads */
} FbForeign;

/* Frontends up to 1.4 write each tensor out in the nodes that use it. Returns a new reference to
 * @json, or for such a one a copy that lists the tensors as JSON 1.0 does. */
JsonObject *fb_foreign_upgrade (JsonObject *json);
/* Keeps a reference to @json. */
FbForeign *fb_foreign_read (JsonObject *json, GError **error);
void fb_foreign_free (FbForeign *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbForeign, fb_foreign_free)

/* NULL if the port is absent, or @node is. */
FbForeignTensor *fb_foreign_input (const FbForeignNode *node, const char *port);
FbForeignTensor *fb_foreign_output (const FbForeignNode *node, const char *port);
/* Its "mode", or "". */
const char *fb_foreign_mode (const FbForeignNode *node);
/* Whether a node reads @tensor or the program does. */
gboolean fb_foreign_is_used (const FbForeignTensor *tensor);
/* The number that @tensor stands for, if the JSON holds it: a new node, or NULL. */
JsonNode *fb_foreign_value (const FbForeignTensor *tensor);

/* The words for a @key of @owner that the import does not know. */
char *fb_foreign_say_unknown (const char *key, JsonNode *value, const char *owner);
/* Of text: the same for each such key of the graph and its tensors, and what else the file leaves
 * in doubt. */
GPtrArray *fb_foreign_list_doubts (const FbForeign *self);

/* Puts in the place of @parts one node, which reads and writes @inputs and @outputs. These end with
 * a port without a name, and one without a tensor is left out. Takes @json, which has the "tag" and
 * the "name". Call fb_foreign_sort afterwards. */
void fb_foreign_replace (FbForeign *self, GPtrArray *parts, JsonObject *json,
                         const FbForeignPort *inputs, const FbForeignPort *outputs);
/* Fails if there is a cycle. */
gboolean fb_foreign_sort (FbForeign *self, GError **error);

/* Replaces each spelt-out softmax and FP8 matmul by the frontend's node for it. The tensors must
 * have their shapes. Returns whether there was one. */
gboolean fb_foreign_recognise (FbForeign *self);
