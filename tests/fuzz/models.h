/* What the fuzzers of the two model readers share. */
#pragma once

#include "interop/model/reader.h"

/* Imports the file that @fd is open on, and checks that what is written opens again. */
void fb_fuzz_import_model (const FbModelReader *reader, int fd);
