/* A group's product as a tiled kernel sees it: batches of an M by K matrix a, times a K by N matrix
 * b. A convolution's a has a row for each output pixel. */
#pragma once

#include "gpu/generate/epilogue.h"
#include "gpu/products/prologue.h"
#include "gpu/runtime/device.h"

typedef struct {
  const FbValue *value; /* as the product takes it */
  /* The input that the kernel reads unless the operand is repacked: @value itself, or the narrow
   * one of @prologue. NULL if @value comes from other maps. */
  const FbValue *input;
  FbPrologue prologue;
  int terms_from_end; /* a matrix's terms run along its last axis, 1, or the one before, 2 */

  /* As the kernel reads it. If @repacked, that is a copy in the workspace, whose gaps must be
   * cleared if it is also @padded. */
  FbType type;
  gboolean repacked, padded;
  int alignment; /* bytes that divide the address of every line */

  /* A line is a row of a or a column of b if @along_k, and else holds one term of each. */
  gboolean along_k;
  gint64 pitch; /* elements from line to line; 0 if neither axis is contiguous */
  /* Every batch starts at a multiple of @batch_unit elements, less than @batch_units. */
  gint64 batch_unit, batch_units;
} FbProductOperand;

typedef struct {
  const FbProgram *program;
  FbEpilogue epilogue;
  const FbPrim *prim;
  FbType result;
  FbDtype dtype; /* what the tensor cores take; with FP8, each operand keeps its own kind */
  gint64 m, n, k;
  gint64 batches;  /* or experts */
  gint64 groups;   /* 0 unless it is a grouped matmul */
  gint64 channels; /* of a convolution's taps, as padded */
  gboolean folded; /* batches that share b count as more rows of one */
  /* It is the transpose of the graph's product, whose b is this a. */
  gboolean transposed;
  int products; /* 2 in a gate */
  /* Once they have been required, both b lie alike. */
  FbProductOperand a, b[2];
  /* Asks for a kernel that reads its extents and strides when it runs, and so is compiled once for
   * all shapes. The epilogue must be empty, and the result f32, bf16 or f16. */
  gboolean any_shape;
} FbProblem;

/* FALSE unless @program is a product of floats or a gate, with a prologue and an epilogue, that
 * tiles can express. */
gboolean fb_problem_init (FbProblem *problem, const FbGpu *gpu, const FbProgram *program);

/* Exchanges a and b. FALSE, with no change, unless it is a single matmul. */
gboolean fb_problem_transpose (FbProblem *problem);

/* What a kernel can read. Each includes those before it. */
typedef enum {
  FB_READS_ALONG_K,
  FB_READS_ACROSS,   /* 16-bit lines that run the other way */
  FB_READS_ANYTHING, /* lines of any dtype that run either way, and a prologue */
} FbReads;

/* Each repacks the operand unless the kernel can read it, and it is aligned to @alignment bytes. */
void fb_problem_require_a (FbProblem *problem, int alignment, FbReads reads);
void fb_problem_require_b (FbProblem *problem, int alignment, FbReads reads);

/* Whether the tensor cores can take the input behind @operand as it is. */
gboolean fb_problem_is_direct (const FbProblem *problem, const FbProductOperand *operand);
/* The result as [batch axes, rows, columns], where a folded product or a convolution has several
 * axes of rows. */
FbType fb_problem_arrange_result (const FbProblem *problem);

gboolean fb_problem_is_convolution (const FbProblem *problem);
gboolean fb_problem_has_mode (const FbProblem *problem, FbGroupedMode mode);
/* The most tiles that there can be, whatever the offsets. */
gint64 fb_problem_count_tiles (const FbProblem *problem, int rows, int columns);
/* The rows of one batch, or of an average group. */
gint64 fb_problem_typical_rows (const FbProblem *problem);

/* The largest power of two up to @limit that divides @bytes. */
int fb_alignment_of (gint64 bytes, int limit);
