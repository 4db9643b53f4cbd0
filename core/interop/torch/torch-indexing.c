/* The primitives that read, write or order cells along one axis. */
#include "interop/torch/torch-term.h"

#define WHOLE "%" G_GINT64_FORMAT

/* As a tensor that a method can follow. */
static const char *
receiver (GStringChunk *strings, FbTerm x, FbDtype dtype)
{
  return fb_term_within (strings, fb_term_convert (strings, x, dtype), FB_BINDS_ATOM);
}

/* PyTorch moves these dtypes as they are. */
static FbDtype
moved_dtype (const FbPrim *prim, FbTerm x)
{
  return fb_dtype_is_fp8 (x.dtype) || x.dtype == FB_BOOL ? prim->compute : x.dtype;
}

FbTerm
fb_term_of_gather_elements (GStringChunk *strings, const FbPrim *prim, const FbTerm *in)
{
  FbDtype dtype = moved_dtype (prim, in[0]);

  return fb_term_format (strings, FB_BINDS_ATOM, dtype, "%s.gather(%d, %s %% " WHOLE ")",
                         receiver (strings, in[0], dtype), prim->params.axis,
                         receiver (strings, in[1], FB_I64),
                         prim->operands[0]->type.shape[prim->params.axis]);
}

FbTerm
fb_term_of_scatter (GStringChunk *strings, const FbPrim *prim, const FbTerm *in)
{
  FbDtype dtype = prim->params.adds ? prim->compute : moved_dtype (prim, in[0]);

  return fb_term_format (strings, FB_BINDS_ATOM, dtype, "scatter_%s(%s, %d, %s, %s)",
                         prim->params.adds ? "add" : "set", receiver (strings, in[0], dtype),
                         prim->params.axis, receiver (strings, in[1], FB_I64),
                         receiver (strings, in[2], dtype));
}

FbTerm
fb_term_of_scan (GStringChunk *strings, const FbPrim *prim, const FbTerm *in)
{
  return fb_term_format (strings, FB_BINDS_ATOM, prim->compute, "%s.cumsum(%d)",
                         receiver (strings, in[0], prim->compute), prim->params.axis);
}

FbTerm
fb_term_of_sort (GStringChunk *strings, const FbPrim *prim, const FbTerm *in)
{
  FbDtype dtype = moved_dtype (prim, in[0]);
  int axis = prim->params.axis;
  gint64 count = fb_prim_output (prim)->type.shape[axis];
  const char *x = receiver (strings, in[0], dtype);

  if (count < prim->operands[0]->type.shape[axis])
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "stable_top_k(%s, " WHOLE ", %d)", x,
                           count, axis);
  return fb_term_format (strings, FB_BINDS_ATOM, dtype, "%s.sort(dim=%d, %sstable=True)", x, axis,
                         prim->params.descending ? "descending=True, " : "");
}
