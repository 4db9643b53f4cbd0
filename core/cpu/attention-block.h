/* What attention's two passes share. They take a block of queries of one head at a time, against
 * the keys that those see, and so need only linear memory. */
#pragma once

#include "cpu/gemm.h"
#include "ir/attention.h"

#define FB_BLOCK_ROWS 128

typedef struct {
  FbStep *step;
  FbGemm gemm;
  FbAttentionShape shape;
  gint64 height;           /* the most queries in a block */
  FbTensor *keys, *values; /* of the sequence and head at hand, as rows in the compute dtype */
  FbTensor *scores;
  FbSequencePlace place;
  gint64 sequence, head;
  gint64 first_query, first_key, n_keys; /* of the block of scores, within the sequence */
} FbScoreBlock;

FbScoreBlock fb_score_block (FbStep *step);
/* In the compute dtype. It lasts as long as the step. */
FbTensor *fb_score_block_matrix (const FbScoreBlock *w, gint64 rows, gint64 columns);
/* Calls @func for each block of each head, with its number of queries, when @w->scores has the
 * products of those and their keys. The queries past a sequence's length have no keys. */
void fb_score_block_each (FbScoreBlock *w, void (*func) (FbScoreBlock *w, gint64 rows));

/* The offset of a query's cell at @column in a tensor that broadcasts to [B, H, S, …]. */
gint64 fb_score_block_offset (const FbScoreBlock *w, const FbTensor *tensor, gint64 query,
                              gint64 column);
/* A query's cells of an operand, from the block's first key on. FALSE if it is absent. */
gboolean fb_score_block_load (const FbScoreBlock *w, int slot, gint64 query, double *to,
                              gint64 count);
/* The first @rows queries of the block in @tensor, and of a matrix like @w->scores. */
FbTensor fb_score_block_queries (const FbScoreBlock *w, const FbTensor *tensor, gint64 rows);
FbTensor fb_score_block_part (const FbScoreBlock *w, const FbTensor *scores, gint64 rows);
/* The rows of @tensor, which is shaped like k or v, from the sequence's @key to the end of its page
 * or to @end. @table is the slot of its page table. */
FbTensor fb_score_block_page (const FbScoreBlock *w, const FbTensor *tensor, int table, gint64 key,
                              gint64 end);
/* Turns a query's products into scores. @other is room for as many. @slopes, unless it is NULL,
 * gets the derivative of each score by its product, as if none were masked. */
void fb_score_block_finish (const FbScoreBlock *w, gint64 query, double *restrict scores,
                            double *restrict other, double *restrict slopes);

/* With the last two axes swapped. It borrows the memory. */
FbTensor fb_cpu_transposed (FbTensor tensor);
