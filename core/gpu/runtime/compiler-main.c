/* fuseboard-compiler NVRTC ARCH
 *
 * Compiles for ARCH with the library at the path NVRTC. For each source on stdin, ended by a NUL,
 * it writes an FbCompilerReply and then a cubin or a message.
 *
 * NVRTC parses one source at a time in a process, and cuDNN keeps it busy for seconds in a race. In
 * a process of its own, a kernel waits for nobody. */
#include "base/nvidia.h"
#include "gpu/runtime/compiler-process.h"
#include "gpu/runtime/headers.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>

#define NVRTC(name) ((__typeof__ (nvrtc##name) *)dlsym (library, "nvrtc" #name))

static gboolean
reply (gboolean is_cubin, const char *data, size_t size)
{
  FbCompilerReply head = { is_cubin, size };

  return fwrite (&head, sizeof head, 1, stdout) == 1 && fwrite (data, 1, size, stdout) == size
         && fflush (stdout) == 0;
}

static gboolean
compile (void *library, const char *arch, const char *source)
{
  g_auto (FbHeaders) headers = fb_headers_list ();
  g_autofree char *target = g_strconcat ("--gpu-architecture=", arch, NULL), *result = NULL;
  const char *options[6] = { target, "--std=c++17", "--device-as-default-execution-space",
                             g_str_has_prefix (source, FB_EXACT_MATH) ? "--fmad=false"
                                                                      : "--fmad=true" };
  int n_options = 4, major = 0, minor = 0;
  nvrtcProgram program = NULL;
  gboolean is_compiled;
  size_t size = 0;

  /* Its own cache would repeat ours, and it starts the driver to reach it. */
  NVRTC (Version) (&major, &minor);
  if (100 * major + minor >= 1209) {
    options[n_options++] = "--no-cache";
    options[n_options++] = "--minimal";
  }
  NVRTC (CreateProgram)
  (&program, source, "kernel.cu", (int)headers.names->len, (const char **)headers.texts->pdata,
   (const char **)headers.names->pdata);
  is_compiled = NVRTC (CompileProgram) (program, n_options, options) == NVRTC_SUCCESS;
  (is_compiled ? NVRTC (GetCUBINSize) : NVRTC (GetProgramLogSize)) (program, &size);
  result = g_malloc0 (size + 1);
  (is_compiled ? NVRTC (GetCUBIN) : NVRTC (GetProgramLog)) (program, result);
  NVRTC (DestroyProgram) (&program);
  return reply (is_compiled, result, size);
}

int
main (int argc, char **argv)
{
  g_autofree char *source = NULL;
  g_autoptr (GError) error = NULL;
  gboolean is_heard = TRUE;
  size_t room = 0;
  void *library;

  if (argc != 3) {
    g_printerr ("fuseboard-compiler compiles kernels for fuseboard-worker, which starts it.\n");
    return 2;
  }
  library = fb_nvidia_open (argv[1], &error);
  while (is_heard && getdelim (&source, &room, '\0', stdin) > 0)
    is_heard = library ? compile (library, argv[2], source)
                       : reply (FALSE, error->message, strlen (error->message));
  return !is_heard;
}
