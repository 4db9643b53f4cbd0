/* Inputs that are filled from tensor files. */
#pragma once

#include "graph/edit.h"

/* Fills @input from @key, which may be NULL, of the file @path. A written shape that the tensor
 * does not fit gives way to the tensor's own. */
void fb_input_set_file (FbGraph *graph, FbNode *input, const char *path, const char *key);
/* The absolute path of the file that fills @input, or NULL. */
char *fb_input_get_file (FbGraph *graph, const FbNode *input);
