/* An ONNX file is refused, or gives a graph whose every fault the import has reported. */
#include "fuzz.h"
#include "interop/onnx/onnx.h"
#include "models.h"

#include <sys/mman.h>
#include <unistd.h>

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  int fd = memfd_create ("onnx", MFD_CLOEXEC);

  g_assert_cmpint (write (fd, data, size), ==, size);
  fb_fuzz_import_model (&fb_onnx_reader, fd);
  close (fd);
  return 0;
}
