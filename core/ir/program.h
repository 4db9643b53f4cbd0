/* A program is a list of primitives in the order they run. It is all that a back end knows of a
 * graph. Every value has its strides, so a program can run just as it stands. */
#pragma once

#include "base/each.h"
#include "ir/band.h"
#include "ir/modes.h"
#include "ir/pointwise.h"
#include "ir/traits.h"
#include "tensor/fill.h"

typedef struct _FbPrim FbPrim;
typedef struct _FbValue FbValue;

struct _FbValue {
  guint id; /* its place in the program's values */
  FbType type;
  FbPrim *prim;  /* what makes it */
  FbValue *base; /* whose memory it lies in: itself, unless it is a view */
  gint64 offset; /* elements from the start of @base */
  /* Must be rounded to its dtype even if it never reaches memory. Others may stay wider. */
  gboolean rounded;
  GPtrArray *users; /* of FbPrim, once for each operand slot */
  gboolean is_result;
  gboolean is_kept;    /* stays in the program though nothing reads it, and is never written */
  gboolean is_scratch; /* in cuDNN's form: lies in the workspace, though it is no result */
  const char *port;    /* the output of prim->node that this is, or NULL within an expansion */
};

typedef enum { FB_VIEW_SLICE, FB_VIEW_TRANSPOSE, FB_VIEW_RESHAPE, FB_VIEW_EXPAND } FbViewKind;

/* What the indices of a gather or a scatter may be. Every back end clamps them to the axis. */
typedef enum {
  FB_INDICES_CHECKED, /* within the axis, counted from either end, or else the run fails */
  FB_INDICES_CLASSES, /* the same, but counted from the start, or the one that is ignored */
  FB_INDICES_VALID,   /* an expansion has computed them, so the same kernel may */
} FbIndexRule;

/* Only in cuDNN's form of attention, where gathers stand for how a tensor is found in memory. Each
 * takes the tensor and a table. */
typedef enum {
  FB_DIRECT,
  FB_PAGED_KEYS, /* with the lengths as a third operand; it gives kᵀ */
  FB_PAGED_VALUES,
  /* These two also give, in slot 1, the offsets in elements. */
  FB_RAGGED,         /* the sequences as a batch */
  FB_RAGGED_RESULT,  /* the reverse */
  FB_RAGGED_LENGTHS, /* of lengths, which may be absent: as far as the offsets leave room */
} FbIndirection;

typedef union {
  gboolean is_updated; /* input: a result is its next value */
  struct {
    double real;
    gint64 whole; /* the value, if the dtype is no float */
    /* In cuDNN's form: it is not passed by value. FP8 engines accept their scales so, and then read
     * the host's address on the GPU. */
    gboolean is_on_device;
  } constant;
  struct {
    FbViewKind kind;
    gint64 start[FB_MAX_RANK], step[FB_MAX_RANK]; /* slice */
    int perm[FB_MAX_RANK];                        /* transpose */
  } view;
  struct {
    FbFunction fn;
    double p, q; /* as in fb_apply_f32 */
  } pointwise;
  struct {
    int axis;                  /* index, concat, the gathers, scatter, sort, scan */
    FbIndexRule rule;          /* the gathers, scatter */
    gint64 ignored;            /* FB_INDICES_CLASSES */
    gboolean adds;             /* scatter; otherwise the last of equal indices wins */
    gboolean descending;       /* sort */
    FbIndirection indirection; /* gather */
  };
  struct {
    guint axes;           /* a bit for each axis that is reduced; one bit for softmax */
    FbReduceMode mode;    /* reduce */
    gboolean centered;    /* norm: layer norm, else RMS norm */
    gboolean per_channel; /* norm in training: batch norm, whose rows are the channels */
    double epsilon;       /* norm */
  } row;
  double padding_value; /* matmul */
  FbAttention attention;
  struct {
    FbGroupedMode mode;
    gint64 top_k; /* routing too */
  } grouped;
  struct {
    FbStencil window;
    gint64 groups;
  } conv;
  struct {
    FbStencil window;
    FbPoolMode mode;
    FbPadding padding;
  } pool;
  struct {
    /* Output o samples at origin + o * step, clamped to the edges. ROUND rounds half up. */
    FbFraction origin[FB_MAX_SPATIAL], step[FB_MAX_SPATIAL];
    FbSampleMode mode;
  } interpolate;
} FbParams;

struct _FbPrim {
  guint id; /* its place in the program */
  FbPrimKind kind;
  const char *node;    /* the id of the node that it came from */
  GPtrArray *absorbed; /* the ids of other nodes whose work it does, or NULL */
  /* FB_F32, FB_F64 or FB_I64. Operands are converted to it, indices aside, and the result from it
   * to each output's dtype. Select's condition is only tested for being nonzero. */
  FbDtype compute;
  FbParams params;
  FbFill fill;          /* input */
  int alignment;        /* input: its address is a multiple of this many bytes, 16 at most */
  gboolean is_weight;   /* input: it does not change between runs */
  const char *inserted; /* why the planner added this copy, or NULL if the graph asks for it */
  gboolean is_backward; /* it is a part of a backward pass, or follows from one */
  int n_operands, n_outputs;
  FbValue **operands, **outputs; /* by slot, as in FB_PRIMS; NULL where absent or unused */
};

typedef struct {
  const char *name;
  FbValue *value;
} FbResult;

typedef struct {
  GPtrArray *prims;   /* of FbPrim */
  GPtrArray *values;  /* of FbValue */
  GPtrArray *inputs;  /* of FbValue: the outputs of its FB_PRIM_INPUTs */
  GPtrArray *results; /* of FbResult */
  gboolean tf32;      /* whether f32 products may use TF32 */
  GStringChunk *strings;
} FbProgram;

/* A finished program never changes, so it can be shared. Each reference is freed. */
FbProgram *fb_program_ref (const FbProgram *program);
void fb_program_free (FbProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbProgram, fb_program_free)

FbValue *fb_program_result (const FbProgram *program, guint i);
/* A line for each primitive, with all that decides how it runs, and without names or fills. */
char *fb_program_format (const FbProgram *program);

/* "matmul", or a pointwise primitive's function. */
const char *fb_prim_name (const FbPrim *prim);
/* The first output that is in use. */
FbValue *fb_prim_output (const FbPrim *prim);
/* NULL if it is absent or unused, or the primitive has no such slot. */
FbValue *fb_prim_output_at (const FbPrim *prim, int slot);
FbValue *fb_prim_operand (const FbPrim *prim, int slot);
gboolean fb_prim_is_source (const FbPrim *prim);
/* A matmul, a grouped matmul or a convolution. */
gboolean fb_prim_is_product (const FbPrim *prim);
/* Such a product, or the gradient of a filter or of experts, which fuses with nothing. */
gboolean fb_prim_multiplies (const FbPrim *prim);
/* Whether @second is the product @first but for its b, so that one kernel can make both, as a gate.
 */
gboolean fb_prim_is_partner (const FbPrim *first, const FbPrim *second);
/* Whether @a and @b compute the same, given the same operands. */
gboolean fb_prim_does_same (const FbPrim *a, const FbPrim *b);
/* Either pass of attention; either of a norm. */
gboolean fb_prim_is_attention (const FbPrim *prim);
gboolean fb_prim_is_norm (const FbPrim *prim);
gboolean fb_prim_is_composite (const FbPrim *prim);
/* A reduction, a softmax or a norm. */
gboolean fb_prim_is_row (const FbPrim *prim);
/* A convolution, pooling or interpolation, or a backward primitive of those. */
gboolean fb_prim_has_window (const FbPrim *prim);
/* Pointwise, or an index. */
gboolean fb_prim_is_map (const FbPrim *prim);
/* Pooling, interpolation, a concat or a gather. */
gboolean fb_prim_is_pick (const FbPrim *prim);
/* Whether an operand or an output has a storage dtype. */
gboolean fb_prim_touches_storage (const FbPrim *prim);
/* The arithmetic that values of @dtype take part in. */
FbDtype fb_dtype_compute (FbDtype dtype);
int fb_function_arity (FbFunction fn);
/* A comparison or logic, which gives bool. */
gboolean fb_function_is_test (FbFunction fn);
/* Whether it gives a float even of integers. */
gboolean fb_function_needs_real (FbFunction fn);
/* A few instructions, unlike a division or a transcendental function. */
gboolean fb_function_is_cheap (FbFunction fn);

/* Of a convolution or a pooling. */
const FbStencil *fb_prim_window (const FbPrim *prim);
FbSampling fb_prim_sampling (const FbPrim *prim, int spatial_axis);

/* A scatter that may write into the memory of its first operand: an updated input that nothing else
 * reads. It only sets cells, so running it again changes nothing. */
gboolean fb_prim_is_in_place (const FbPrim *prim);
/* A gather or a scatter, whose second operand names entries along an axis of its first. */
gboolean fb_prim_takes_indices (const FbPrim *prim);
/* The rows that the offsets in slot 2 divide into groups, or 0 if @prim has no groups. */
gint64 fb_prim_grouped_rows (const FbPrim *prim);
/* Whether operand @slot holds offsets or indices, which fb_prim_check_indices must pass first. */
gboolean fb_prim_is_address (const FbPrim *prim, int slot);
/* @operands has a host tensor in each such slot. The error names the node and the entry. */
gboolean fb_prim_check_indices (const FbPrim *prim, FbTensor *const *operands, GError **error);
