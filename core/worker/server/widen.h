/* Makes a program into its own f64 reference. */
#pragma once

#include "ir/program.h"

/* Lets the values that @program rounds to FP8 stay wider. */
void fb_drop_quantisation (FbProgram *program);
/* The program as FB_CPU_WIDE runs it, for any back end. */
FbProgram *fb_widen (const FbProgram *program);
