#!/bin/sh
# Prints the source of a library in which every function of the CUDA driver fails as those of the
# toolkit's stub do. The arguments are a C compiler and the flags with which it finds cuda.h.
#
# cuDNN's heuristics answer for a device profile only if it can look up those functions in something
# called libcuda.so.1, and NVIDIA's wheels bring no stub. They are weak, so that the tests' driver can
# replace some.
set -eu
header=$(echo '#include <cuda.h>' | "$@" -E -dD -x c -)
printf '%s\n' "$header" | grep -Eow 'cu[A-Z][A-Za-z0-9_]*' | sort -u |
  sed 's|.*|__attribute__ ((weak)) int & (void) { return 34; /* CUDA_ERROR_STUB_LIBRARY */ }|'
