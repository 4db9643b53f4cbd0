#pragma once

#include "draw/axis-names.h"
#include "graph/edit.h"

/* Adds an input with the dtype, shape, fill and name that input @slot of @reader wants, judging by
 * the wires that @reader has. It is not yet wired. @names may be NULL. */
FbNode *fb_add_input_for (FbGraph *graph, const FbAxisNames *names, const FbNode *reader, int slot);
