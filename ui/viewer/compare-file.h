#pragma once

#include "viewer/study.h"

/* Asks for a tensor file and, if need be, for a key within it, and then compares with that. */
void fb_study_ask_for_file (FbStudy *study);
