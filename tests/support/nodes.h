/* Short ways to write graphs in tests. */
#pragma once

#include "ir/program.h"

/* Entries of "nodes", for fb_test_program. */
#define INPUT(id, dtype, shape)                                                                    \
  "{'id':'" id "','op':'input','attrs':{'dtype':'" dtype "','shape':[" shape "]}},"
#define INPUT_WITH(id, dtype, shape, attrs)                                                        \
  "{'id':'" id "','op':'input','attrs':{'dtype':'" dtype "','shape':[" shape "]," attrs "}},"
#define NODE(id, op, inputs, attrs)                                                                \
  "{'id':'" id "','op':'" op "','inputs':{" inputs "},'attrs':{" attrs "}},"
#define UNARY(id, op, x) NODE (id, op, "'x':'" x "'", "")
#define BINARY(id, op, a, b) NODE (id, op, "'a':'" a "','b':'" b "'", "")
#define SCALAR(id, value) NODE (id, "constant", "", "'value':" value)
#define OUTPUT(id, x) UNARY (id, "output", x)
#define COL_MAJOR "'layout':'col_major'"
#define CHANNELS_LAST "'layout':'channels_last'"

/* The program of those nodes, which must have no errors. */
FbProgram *fb_test_program (const char *nodes);
