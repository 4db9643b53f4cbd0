#pragma once

#include "ir/program.h"

/* The key of a group's program: a digest of all that decides how it runs. Saved pins name it, so
 * the key of a group that a release could make stays as it was. */
char *fb_program_key (const FbProgram *program);
