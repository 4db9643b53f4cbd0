/* What libFuzzer calls. Each fuzz-NAME.c is one fuzzer, which `./dev fuzz` builds and runs. */
#pragma once

#include <glib.h>

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);
size_t LLVMFuzzerCustomMutator (guint8 *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate (guint8 *data, size_t size, size_t max_size);
