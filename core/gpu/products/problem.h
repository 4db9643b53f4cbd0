/* A group's product as a tiled kernel sees it: batches of an M by K matrix a, times a K by N matrix
 * b. problem.c describes the product, and operand.c how its operands lie. */
#pragma once

#include "gpu/generate/epilogue.h"
#include "gpu/products/prologue.h"
#include "gpu/runtime/device.h"

/* Kernels count rows, terms and tiles in 32 bits, with room to round up. */
#define FB_LARGEST_EXTENT (G_MAXINT32 / 8)

typedef struct {
  const FbValue *value; /* as the product takes it */
  /* The input that the kernel reads unless the operand is repacked: @value itself, or the narrow
   * one of @prologue. NULL if @value comes from other maps. */
  const FbValue *input;
  FbPrologue prologue;
  /* NULL, or what the graph multiplies: @value times the factors of @scaling, which the kernel
   * applies to its sums. */
  const FbValue *scaled;
  FbPrologue scaling;
  gboolean is_image;  /* it keeps a convolution's axes, and is no batch of matrices */
  int terms_from_end; /* a matrix's terms run along its last axis, 1, or the one before, 2 */

  /* As the kernel reads it: the axes of @value in @order, and then perhaps reshaped. If @repacked,
   * that is a copy in the workspace, whose gaps must be cleared if it is also @padded. */
  FbType type;
  int order[FB_MAX_RANK];
  gboolean repacked, padded;
  int alignment; /* bytes that divide the address of every line; 0 if one starts within a byte */

  /* A line is a row of a or a column of b if @along_k, and else holds one term of each. */
  gboolean along_k;
  gint64 pitch; /* elements from line to line; 0 if neither axis is contiguous */
  /* Every batch starts at a multiple of @batch_unit elements, less than @batch_units. */
  gint64 batch_unit, batch_units;
} FbProductOperand;

typedef enum {
  FB_FORM_MATRICES,
  /* A convolution whose K counts all channels of all taps. Threads copy the image's rows. */
  FB_FORM_WINDOWS,
  /* One whose K counts the channels. The filters are a matrix for each tap, and the batches are the
   * phases of a transposed convolution: the outputs that lie alike between its inputs. */
  FB_FORM_TAPS,
} FbForm;

/* Where taps start to read along an axis of the image: at @extent places, @step apart, from @lower
 * on. The last is @upper behind the image's last. */
typedef struct {
  gint64 extent, step, lower, upper, phases;
} FbGridAxis;

typedef struct {
  const FbProgram *program;
  FbEpilogue epilogue;
  const FbPrim *prim;
  FbForm form;
  FbType result;
  /* The result, with first the axes that the batches count, then the rows', then the columns'. */
  FbType arranged;
  int batch_axes, row_axes;

  FbDtype dtype; /* what the tensor cores take; with FP8, each operand keeps its own kind */
  gint64 m, n, k;
  gint64 batches; /* or experts */
  gint64 groups;  /* 0 unless it is a grouped matmul */
  /* In the gradient of a grouped matmul's weights, a batch is a group and sums its own terms. Both
   * operands must then lie across their terms. */
  gboolean has_ragged_terms;
  gint64 channels; /* of a convolution's taps, as padded */
  gint64 taps;
  FbGridAxis grid[2];  /* height and width */
  gboolean folded;     /* batches that share b count as more rows of one */
  gboolean transposed; /* it is the transpose of the graph's product, whose b is this a */
  int products;        /* 2 in a gate */
  /* Once they have been required, both b lie alike. */
  FbProductOperand a, b[2];
  /* Asks for a kernel that reads its extents and strides when it runs, and so is compiled once for
   * all shapes. The epilogue must be empty, and the result f32, bf16 or f16. */
  gboolean any_shape;
} FbProblem;

/* FALSE unless @program is a product of floats or a gate, with a prologue and an epilogue, that
 * tiles can express. */
gboolean fb_problem_init (FbProblem *problem, const FbGpu *gpu, const FbProgram *program);

/* For a kernel that can read 4 bits and block scales in b, which others get repacked. FALSE, with
 * no change, if b has neither. */
gboolean fb_problem_take_blocks (FbProblem *problem);

/* Exchanges a and b. FALSE, with no change, for a gate, groups of either kind, windows and phases.
 */
gboolean fb_problem_transpose (FbProblem *problem);

gboolean fb_problem_has_mode (const FbProblem *problem, FbGroupedMode mode);
/* Whether threads must copy the rows of a, since they are no boxes. */
gboolean fb_problem_goes_by_rows (const FbProblem *problem);
/* The most tiles that there can be, whatever the offsets. */
gint64 fb_problem_count_tiles (const FbProblem *problem, int rows, int columns);
/* The rows of one batch, or of an average group. */
gint64 fb_problem_typical_rows (const FbProblem *problem);
/* The stages that an average tile's terms fill, with 128 bytes of each column of b in one. */
gint64 fb_problem_count_steps (const FbProblem *problem);
/* The terms, up to 256, in each aligned run that has one zero point and one scale in a column of b.
 */
int fb_problem_grain (const FbProblem *problem);
/* The maps behind the product. */
int fb_problem_count_maps (const FbProblem *problem);
/* How many neighbouring columns one aligned store can write: 1, 2, 4 or 8. */
int fb_problem_result_run (const FbProblem *problem);

/* What a kernel can read. Each includes those before it. */
typedef enum {
  FB_READS_ALONG_K,
  FB_READS_ACROSS,       /* 16-bit lines that run the other way */
  FB_READS_WORDS_ACROSS, /* 32-bit ones too */
  FB_READS_ANYTHING,     /* lines of any dtype that run either way, and a prologue */
} FbReads;

/* Each repacks the operand unless the kernel can read it, and it is aligned to @alignment bytes. */
void fb_problem_require_a (FbProblem *problem, int alignment, FbReads reads);
void fb_problem_require_b (FbProblem *problem, int alignment, FbReads reads);
/* Finds out how the operands' types lie. */
void fb_problem_measure (FbProblem *problem);

/* For an operand that has not been permuted or reshaped before. */
void fb_operand_permute (FbProductOperand *operand, const int *order);
/* FALSE, with no change, if that needs a copy. */
gboolean fb_operand_reshape (FbProductOperand *operand, int rank, const gint64 *shape);
/* Its type with the axes of its value again. */
FbType fb_operand_restore (const FbProductOperand *operand);

/* Axis i of the result is axis @order[i] of @type. */
FbType fb_type_permuted (const FbType *type, const int *order);
/* The largest power of two up to @limit that divides @bytes. */
int fb_alignment_of (gint64 bytes, int limit);
