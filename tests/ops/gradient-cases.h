/* The cases of cases.json with a backward pass. */
#pragma once

#include "cases.h"

/* Gives each of @cases its "gradients" from gradients.json, which make_gradients.py explains. */
void fb_cases_add_gradients (JsonArray *cases);
/* The graph of @c with a result "by-INPUT" for each input in the case's "gradients" of the output
 * @port, in their order and after any others. At the small size dy is what those were made with. */
FbGraph *fb_gradient_case_graph (const FbCase *c, const char *port);
