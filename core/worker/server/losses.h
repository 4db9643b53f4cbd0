/* Warns of the values that inputs and constants lose on their way into their dtypes. */
#pragma once

#include "graph/graph.h"
#include "ir/program.h"

/* Appends an FbDiagnostic to @warnings for each node. @known maps the digests of file fills to
 * their warnings, or to "", so that a file is searched once. It owns both. */
void fb_find_input_losses (const FbProgram *program, GHashTable *known, GPtrArray *warnings);
/* The same for the constants of one value, which a program holds converted. */
void fb_find_constant_losses (FbGraph *graph, GPtrArray *warnings);
