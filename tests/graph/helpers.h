#pragma once

#include "graph/edit.h"
#include "support.h"

/* The nodes x [4, 8] and w [8, 2], for a graph to start with. */
#define INPUTS                                                                                     \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 8]}},"                                        \
  "{'id': 'w', 'op': 'input', 'attrs': {'shape': [8, 2]}},"

/* Asserts that @source has @expected, such as "f32 [4, 2]", or no type for NULL. */
void assert_type (FbGraph *graph, const char *source, const char *expected);
/* Asserts that the saved text holds @part, which is written with ' for ". */
void assert_saved (FbGraph *graph, const char *part);

void add_edit_tests (void);
void add_file_tests (void);
void add_infer_tests (void);
void add_random_edit_tests (void);
