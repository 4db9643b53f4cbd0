/* A composite primitive stands for one of cuDNN's operations, and means what a few other primitives
 * compute. Only cuDNN is given it as it is. */
#pragma once

#include "ir/program.h"

typedef gboolean (*FbPrimTest) (const FbPrim *prim, gpointer data);

/* @program with its composites spelt out, but for those that @stays passes, if that is not NULL.
 * It has the same inputs, and results of the same types. A norm that stays for its statistics also
 * gives the result of the plain norm that it repeats. */
FbProgram *fb_spell_composites (const FbProgram *program, FbPrimTest stays, gpointer data);
