/* The arguments of ragged.cu. Portable. */
#pragma once

/* The offsets of q, k, v and y, and two lists of lengths. */
#define FB_RAGGED_TABLES 6

/* All are i32. With a @stride it gets @offsets times that. Without, it gets @lengths, if there are
 * any, as far as the offsets leave room. */
typedef struct {
  int *table;
  const int *offsets, *lengths;
  int stride;
} FbRaggedTable;

typedef struct {
  FbRaggedTable tables[FB_RAGGED_TABLES];
  int n_tables;
  /* y, whose tokens past their sequence's length are cleared. The first table has those lengths. */
  void *result;
  int tokens, token_chunks; /* of 16 bytes */
} FbRaggedArgs;
