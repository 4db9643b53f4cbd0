/* Its numbers are its version, as 91900, and that of its CUDA, as 12080. It takes any graph, and
 * has no engine. STAND_IN_ABORTS names the step at which it aborts. */
#include "numbers.h"

#include <stdlib.h>

enum { HEURISTICS_DESCRIPTOR = 4 };

static void
perhaps_abort (const char *step, const char *last_words)
{
  if (g_strcmp0 (g_getenv ("STAND_IN_ABORTS"), step) != 0)
    return;
  g_printerr ("%s\n", last_words);
  abort ();
}

size_t
cudnnGetVersion (void)
{
  if (!number (0))
    abort ();
  return number (0);
}

size_t
cudnnGetCudartVersion (void)
{
  return number (1);
}

int
cudnnCreate (void **handle)
{
  perhaps_abort ("start", "An assertion failed");
  return 0;
}

int
cudnnBackendCreateDescriptor (int type, const void **descriptor)
{
  if (type == HEURISTICS_DESCRIPTOR)
    perhaps_abort ("heuristics", "Invalid handle. Cannot load symbol cublasLtGetVersion");
  *descriptor = "";
  return 0;
}

int
cudnnBackendGetAttribute (void *descriptor, int name, int type, gint64 room, gint64 *count)
{
  if (count)
    *count = 0;
  return 0;
}

void
cudnnGetLastErrorString (char *text, size_t size)
{
  *text = '\0';
}

GIVES (0, cudnnSetStream)
GIVES (0, cudnnBackendSetAttribute)
GIVES (0, cudnnBackendFinalize)
GIVES (0, cudnnBackendDestroyDescriptor)
