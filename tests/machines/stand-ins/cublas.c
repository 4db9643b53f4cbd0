/* Its number is its version, as 120800. */
#include "numbers.h"

size_t
cublasLtGetVersion (void)
{
  return number (0);
}

GIVES (1, cublasLtCreate)
