/* Its numbers are its version, as 12020, and then each card's compute capability, negative for one
 * whose memory another program has taken. Cards open, and can do no work. */
#include "numbers.h"

#include <stdlib.h>

enum { OUT_OF_MEMORY = 2, NO_DEVICE = 100, ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76 };

int
cuInit (unsigned flags)
{
  return number (1) ? 0 : NO_DEVICE;
}

int
cuDriverGetVersion (int *version)
{
  *version = number (0);
  return 0;
}

int
cuDeviceGetCount (int *count)
{
  for (*count = 0; number (*count + 1);)
    ++*count;
  return 0;
}

int
cuDeviceGet (int *device, int ordinal)
{
  *device = ordinal;
  return 0;
}

int
cuDeviceGetName (char *name, int size, int device)
{
  g_snprintf (name, size, "Card %d", abs (number (device + 1)));
  return 0;
}

int
cuDeviceGetAttribute (int *value, int attribute, int device)
{
  int arch = abs (number (device + 1));

  *value = attribute == ATTRIBUTE_MAJOR ? arch / 10 : attribute == ATTRIBUTE_MINOR ? arch % 10 : 1;
  return 0;
}

int
cuDeviceTotalMem_v2 (size_t *bytes, int device)
{
  *bytes = (size_t)24 << 30;
  return 0;
}

int
cuDevicePrimaryCtxRetain (void **context, int device)
{
  return number (device + 1) < 0 ? OUT_OF_MEMORY : 0;
}

int
cuGetErrorString (int status, const char **text)
{
  *text = status == OUT_OF_MEMORY ? "out of memory" : "this is a stand-in";
  return 0;
}

GIVES (0, cuStreamCreate)
GIVES (0, cuMemPoolCreate)
