/* A model's terms arranged as a graph file has them: in blocks, and with ids. */
#pragma once

#include "interop/model/model.h"

typedef struct _FbOutlineBlock FbOutlineBlock;

/* A call of a module that becomes an instance of a block, or the graph itself. */
struct _FbOutlineBlock {
  FbModuleCall *scope;
  FbOutlineBlock *parent;
  GPtrArray *children;
  GPtrArray *terms;               /* its own, but for literals and ports */
  GPtrArray *arguments, *results; /* of FbSym: what enters and leaves */
  GPtrArray *argument_ids, *result_ids;
  const char *id;
  const char *prefix; /* of its nodes' flat names */
  guint order;        /* that of its first term */
  int depth, height;

  /* Set by the writer. */
  JsonArray *nodes;
  GPtrArray *extents; /* of JsonNode: the sizes in @nodes */
  const char *definition;
  JsonObject *dims;
  FbOutlineBlock *first_pass, *last_pass; /* NULL unless it is part of a repeat */
  JsonObject *carry;
};

typedef struct {
  FbOutlineBlock *home;
  const char *id;
  FbSym *reader; /* the first, or NULL */
  const char *reader_port;
} FbOutlinePlace;

typedef struct {
  FbModel *model;
  GPtrArray *terms;  /* those that a result needs, and the inputs, in order */
  GPtrArray *blocks; /* parents first, starting with the graph */
  FbOutlinePlace *places;
  GHashTable *flat_names;
} FbModelOutline;

/* Changes the model's terms, so that no more can be made. */
FbModelOutline *fb_model_outline_new (FbModel *model);
void fb_model_outline_free (FbModelOutline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbModelOutline, fb_model_outline_free)

/* For a port, that of its node. */
FbOutlinePlace *fb_model_outline_locate (const FbModelOutline *outline, const FbSym *term);
FbOutlineBlock *fb_model_outline_common (FbOutlineBlock *a, FbOutlineBlock *b);
/* What follows @prefix and a dot in @path, all of it if @prefix is empty, or else NULL. */
const char *fb_module_path_within (const char *path, const char *prefix);
/* The number at the end of "layers.3", or -1. */
gint64 fb_module_path_number (const char *path);

/* The steps. */
GPtrArray *fb_model_outline_list_terms (FbModel *model);
void fb_model_outline_hoist (FbModelOutline *outline);
void fb_model_outline_choose_blocks (FbModelOutline *outline);
void fb_model_outline_name (FbModelOutline *outline);
/* An id like @wanted that nothing in @block has yet. It lasts as long as the model. */
const char *fb_model_outline_take_id (FbModelOutline *outline, const FbOutlineBlock *block,
                                      const char *wanted);
const char *fb_model_outline_flat_name (const FbModelOutline *outline, const FbSym *term);

/* The graph file. Stored tensors are read from @weights_path, under their flat names. */
JsonObject *fb_model_outline_write (FbModelOutline *outline, const char *weights_path);
/* Finds the runs of equal layers among the children of @block. */
void fb_model_outline_find_repeats (FbModelOutline *outline, FbOutlineBlock *block);
/* Gives each of @blocks, whose nodes are written, a definition in @definitions and its dims. */
void fb_model_outline_share (FbModelOutline *outline, GPtrArray *blocks, JsonObject *definitions);
/* For an input of the model, or a stored tensor without values. NULL for the default. */
JsonNode *fb_model_outline_choose_fill (const FbModelOutline *outline, const FbSym *term);
