#pragma once

#include "ir/program.h"

FbProgram *program_of (const char *nodes);
void add_compare_tests (void);
