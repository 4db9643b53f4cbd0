#pragma once

#include "base/fraction.h"
#include "tensor/random.h"
#include "tensor/tensor.h"

typedef enum {
  FB_FILL_NORMAL,
  FB_FILL_UNIFORM,
  FB_FILL_RANGE,
  FB_FILL_VALUES,
  FB_FILL_FILE,
} FbFillKind;

/* Where an input's values come from. It owns its pointers. */
typedef struct {
  FbFillKind kind;
  double a, b; /* normal: mean and deviation; uniform: low and high */
  guint32
    key[2]; /* normal, uniform: Philox's key; values: unless 0, what their digest is made of */
  FbFraction start, step; /* range */
  FbTensor *values;       /* values: all of them, or one for every cell */
  char *path, *entry;     /* file: an absolute path, and the key within an archive or NULL */
} FbFill;

/* Derives the key from the graph's seed and the fill's own seed, or else the node's id. */
void fb_fill_seed (FbFill *fill, gint64 graph_seed, const gint64 *own_seed, const char *node_id);
void fb_fill_copy (FbFill *to, const FbFill *from);
void fb_fill_clear (FbFill *fill);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbFill, fb_fill_clear)

/* What fb_random_store needs, for a normal or a uniform fill. */
FbRandom fb_fill_random (const FbFill *fill, FbDtype dtype);

/* A host tensor of exactly @type. It may be a read-only mapping of a file. */
FbTensor *fb_fill_make (const FbFill *fill, const FbType *type, GError **error);
/* A sentence on the values that do not fit the dtype and so wrap, are cut or overflow, or NULL if
 * all fit. The first may read the whole file. */
char *fb_fill_describe_loss (const FbFill *fill, const FbType *type);
char *fb_tensor_describe_loss (const FbTensor *tensor, FbDtype dtype);
/* Equal digests mean equal contents, so a back end can keep an input between runs. A file counts by
 * its path, size and time of change. */
char *fb_fill_digest (const FbFill *fill, const FbType *type);
