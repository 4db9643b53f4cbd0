/* A random graph in the making. */
#pragma once

#include "base/json.h"
#include "ops/op.h"

typedef struct {
  char source[40]; /* as a wire names it; empty for none */
  FbOperand operand;
  gboolean exact;
  gboolean rough; /* a rounding on the way to it could make its gradient jump */
} FbMade;

typedef struct {
  GRand *rand;
  JsonArray *nodes;
  GArray *values;   /* of FbMade */
  FbDtype dtype;    /* of most inputs */
  gboolean aligned; /* keeps to the extents and layouts that cuDNN likes */
  gboolean spoilt;  /* some node since the last good state was not valid */
} FbMaker;

/* A node that is yet to be added. */
typedef struct {
  const FbOp *op;
  JsonObject *attrs;
  FbMade in[15];
} FbDraft;

/* From @low to @high, both included. */
int fb_roll (FbMaker *m, int low, int high);
gboolean fb_chance (FbMaker *m, double probability);
#define FB_PICK(m, ...)                                                                            \
  (((int[]){ __VA_ARGS__ })[fb_roll (m, 0, G_N_ELEMENTS (((int[]){ __VA_ARGS__ })) - 1)])
gint64 fb_roll_extent (FbMaker *m);
FbDtype fb_roll_dtype (FbMaker *m);

FbDraft fb_draft (const char *op);
/* Adds the node, takes its attributes and gives its first output. */
FbMade fb_add (FbMaker *m, FbDraft *draft);
/* A new input, perhaps behind a slice. @fill, which it takes, may be NULL. */
FbMade fb_make_input (FbMaker *m, FbType type, FbLayout native, JsonObject *fill);
/* An earlier value of that shape, or a new input. */
FbMade fb_make_operand (FbMaker *m, FbType type, FbLayout native);
/* What the next node builds on: mostly the latest value, reshaped to a rank from @low to @high. */
FbMade fb_make_subject (FbMaker *m, int low, int high, gboolean exact, FbLayout native);

/* Chooses the attributes and operands of @draft, whose op is set. */
void fb_fill_draft (FbMaker *m, FbDraft *draft);
/* Whether the node's gradient could jump with a rounding, or it has none. */
gboolean fb_draft_is_rough (const FbDraft *draft);
/* Whether the node's first output is exact if all of its operands are. */
gboolean fb_draft_keeps_exact (const FbDraft *draft, FbDtype result);
