#pragma once

#include "ir/program.h"

/* Seeded values for an input of a group's program, on which its results are well conditioned and
 * every term shows. Offsets are uneven and leave groups empty; indices are valid. */
void fb_trial_fill (const FbProgram *program, const FbValue *input, FbFill *fill);
