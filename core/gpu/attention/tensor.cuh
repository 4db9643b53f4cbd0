/* How the preamble of kernel.c describes the tensors of attention. */
#pragma once

#include "gpu/generate/common.cuh"
#include "gpu/products/instructions.cu"
#include "ir/band.h"

/* The operands by slot, then the outputs. */
struct Pointers {
  void *tensors[FB_ATTENTION_N_BACKWARD_OPERANDS + FB_ATTENTION_N_OUTPUTS];
  float *workspace;
};

/* A row of the scores. */
struct Position {
  int batch, head, query;
};

/* Every row starts at a multiple of ALIGN bytes. A stride is 0 along an axis of extent 1. */
template <int SLOT, FbDtype D, int A, i64 B, i64 HEAD, i64 R, i64 C> struct Tensor {
  typedef typename FbCell<D>::Type Cell;
  static constexpr bool IS_THERE = SLOT >= 0;
  static constexpr FbDtype DTYPE = D;
  static constexpr int ALIGN = A;
  static constexpr i64 BATCH = B, ROW = R, COLUMN = C;

  static DEVICE i64 offset (Position at)
  {
    return at.batch * BATCH + at.head * HEAD + at.query * ROW;
  }

  static DEVICE Cell *row (const Pointers &pointers, Position at)
  {
    return (Cell *)pointers.tensors[IS_THERE ? SLOT : 0] + offset (at);
  }

  /* The first cell of a row. */
  template <typename T> static DEVICE T first (const Pointers &pointers, Position at, T absent)
  {
    return IS_THERE ? fb_decode<D, T> (__ldg (row (pointers, at))) : absent;
  }

  static DEVICE i64 entry (const Pointers &pointers, int i, i64 absent)
  {
    return first (pointers, { i }, absent);
  }
};

typedef Tensor<-1, FB_F32, 16, 0, 0, 0, 0> Absent;

/* N cells of a @row of WIDTH, from @column on, as far as they lie within it. */
template <typename T, int WIDTH, int N>
DEVICE void
write_cells (typename T::Cell *row, int column, const float (&y)[N])
{
  if constexpr (WIDTH % N == 0) {
    if (column < WIDTH)
      fb_store<T::DTYPE, T::COLUMN, T::ALIGN> (row, column * T::COLUMN, y);
  } else {
    UNROLL
    for (int i = 0; i < N; i++)
      write_cells<T, WIDTH, 1> (row, column + i, { y[i] });
  }
}
