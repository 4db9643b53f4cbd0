#pragma once

#include "plan/index/section.h"

/* Follows one cell of the space, with a variable for each axis, through all that the section's
 * results need. Sets its rows, accesses, work and taps. FALSE if it cannot store those results. */
gboolean fb_section_survey (FbSection *section);
