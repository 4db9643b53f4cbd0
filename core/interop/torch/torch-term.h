/* PyTorch's expression for each primitive. */
#pragma once

#include "ir/program.h"

/* How tightly an expression holds together. */
typedef enum {
  FB_BINDS_COMPARISON,
  FB_BINDS_OR,
  FB_BINDS_AND,
  FB_BINDS_SUM,
  FB_BINDS_MATMUL, /* to Python a product like any other, but clearer in parentheses */
  FB_BINDS_PRODUCT,
  FB_BINDS_SIGN,
  FB_BINDS_POWER,
  FB_BINDS_ATOM,
} FbBinding;

/* A tensor, or a plain number where @is_number. @text is NULL for an absent operand. */
typedef struct {
  const char *text;
  FbBinding binding;
  FbDtype dtype;
  gboolean is_number;
} FbTerm;

/* All text lives in @strings. */
FbTerm fb_term_of_constant (GStringChunk *strings, const FbValue *value);
/* @x as a tensor of @dtype, converted as the graph format says. */
FbTerm fb_term_convert (GStringChunk *strings, FbTerm x, FbDtype dtype);
/* @in has an entry for each operand, and five at least. The result is yet to be converted to the
 * output's dtype. Where *@n_results is set above 1 it is a tuple of the outputs in slot order. */
FbTerm fb_term_of_prim (GStringChunk *strings, const FbPrim *prim, const FbTerm *in,
                        int *n_results);

/* For the files that make these. */

FbTerm fb_term_format (GStringChunk *strings, FbBinding binding, FbDtype dtype, const char *format,
                       ...) G_GNUC_PRINTF (4, 5);
/* The text of @x, in parentheses if it binds less than @binding. */
const char *fb_term_within (GStringChunk *strings, FbTerm x, FbBinding binding);
const char *fb_term_real (GStringChunk *strings, double value);
FbTerm fb_term_of_pointwise (GStringChunk *strings, const FbPrim *prim, const FbTerm *in);
/* In the slot of kᵀ, @in has k. */
FbTerm fb_term_of_attention (GStringChunk *strings, const FbPrim *prim, const FbTerm *in,
                             int *n_results);
FbTerm fb_term_of_attention_backward (GStringChunk *strings, const FbPrim *prim, const FbTerm *in,
                                      int *n_results);
FbTerm fb_term_of_gather_elements (GStringChunk *strings, const FbPrim *prim, const FbTerm *in);
FbTerm fb_term_of_scatter (GStringChunk *strings, const FbPrim *prim, const FbTerm *in);
FbTerm fb_term_of_sort (GStringChunk *strings, const FbPrim *prim, const FbTerm *in);
FbTerm fb_term_of_scan (GStringChunk *strings, const FbPrim *prim, const FbTerm *in);
