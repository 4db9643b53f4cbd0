#pragma once

#include "graph/block.h"
#include "graph/edit.h"
#include "support.h"

/* The nodes x [4, 8] and w [8, 2], for a graph to start with. */
#define INPUTS                                                                                     \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 8]}},"                                        \
  "{'id': 'w', 'op': 'input', 'attrs': {'shape': [8, 2]}},"

/* A file with the block mlp: x [4, D] -> up [4, F] -> down [4, D] -> y. It goes on with more nodes.
 */
#define MLP_FILE                                                                                   \
  "{'fuseboard': 1, 'dims': {'D': 8, 'L': 3}, 'blocks': {'mlp': {'dims': {'F': '4*D'}, 'nodes': [" \
  "{'id': 'x', 'op': 'argument'},"                                                                 \
  "{'id': 'up.weight', 'op': 'input', 'attrs': {'shape': ['D', 'F'], 'weight': true}},"            \
  "{'id': 'down.weight', 'op': 'input', 'attrs': {'shape': ['F', 'D'], 'weight': true}},"          \
  "{'id': 'up', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'up.weight'}},"                          \
  "{'id': 'down', 'op': 'matmul', 'inputs': {'a': 'up', 'b': 'down.weight'}},"                     \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'down'}}]}},"                                       \
  "'nodes': [{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 'D']}},"
/* The same, with L passes of it, their result y, and peek, a wire into the second pass. */
#define LAYERS_FILE                                                                                \
  MLP_FILE "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'},"                                 \
           " 'attrs': {'block': 'mlp', 'repeat': 'L', 'dims': {'F': '2*D'}}},"                     \
           "{'id': 'y', 'op': 'output', 'inputs': {'x': 'layers:y'}},"                             \
           "{'id': 'peek', 'op': 'output', 'inputs': {'x': 'layers/1/up'}}]}"

/* Asserts that @source, which may be a path, has @expected, such as "f32 [4, 2]", or no type for
 * NULL. */
void assert_type (FbGraph *graph, const char *source, const char *expected);
/* Asserts that the saved text holds @part, which is written with ' for ". */
void assert_saved (FbGraph *graph, const char *part);

/* Asserts that the graph's first error, as one line, holds @part. */
void assert_error (FbGraph *graph, const char *part);

void add_block_edit_tests (void);
void add_block_limit_tests (void);
void add_block_tests (void);
void add_edit_tests (void);
void add_file_tests (void);
void add_infer_tests (void);
void add_library_tests (void);
void add_random_edit_tests (void);
void add_update_tests (void);
