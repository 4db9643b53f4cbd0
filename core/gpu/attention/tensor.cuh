/* How the preamble of kernel.c describes the tensors of attention. */
#pragma once

#include "gpu/generate/common.cuh"
#include "gpu/products/instructions.cu"
#include "ir/band.h"

/* The operands by slot, then the four outputs. */
struct Pointers {
  void *tensors[FB_ATTENTION_N_OPERANDS + 4];
  float *partials;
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

  static DEVICE Cell *row (const Pointers &pointers, Position at)
  {
    return (Cell *)pointers.tensors[IS_THERE ? SLOT : 0] + at.batch * BATCH + at.head * HEAD
           + at.query * ROW;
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
