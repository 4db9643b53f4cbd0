/* Its numbers are its version, as 12 and 4, and then the compute capabilities that it knows. It
 * compiles nothing. */
#include "numbers.h"

int
nvrtcVersion (int *major, int *minor)
{
  *major = number (0);
  *minor = number (1);
  return 0;
}

int
nvrtcGetNumSupportedArchs (int *count)
{
  for (*count = 0; number (*count + 2);)
    ++*count;
  return 0;
}

int
nvrtcGetSupportedArchs (int *archs)
{
  for (int i = 0; number (i + 2); i++)
    archs[i] = number (i + 2);
  return 0;
}

GIVES (1, nvrtcCreateProgram)
GIVES (1, nvrtcCompileProgram)
GIVES (1, nvrtcGetProgramLogSize)
GIVES (1, nvrtcGetProgramLog)
GIVES (1, nvrtcDestroyProgram)
