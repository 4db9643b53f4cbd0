#include "gpu/runtime/compiler-process.h"

#include "base/error.h"

#include <dlfcn.h>
#include <gio/gio.h>

struct FbCompiler {
  GSubprocess *process;
};

/* Of the shared library that holds @symbol. */
static const char *
library_path (const char *symbol)
{
  Dl_info info = { .dli_fname = "" };

  dladdr (dlsym (RTLD_DEFAULT, symbol), &info);
  return info.dli_fname;
}

FbCompiler *
fb_compiler_new (int arch, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (library_path (G_STRFUNC));
  g_autofree char *program = g_build_filename (folder, "fuseboard-compiler", NULL);
  g_autofree char *target = g_strdup_printf ("sm_%d%s", arch, arch == 90 ? "a" : "");
  g_autoptr (GError) failure = NULL;
  /* With INHERIT_FDS GLib need not fork, which is slow in a process that has mapped a GPU. */
  FbCompiler compiler = { g_subprocess_new (
    G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE
      | G_SUBPROCESS_FLAGS_STDERR_SILENCE | G_SUBPROCESS_FLAGS_INHERIT_FDS,
    &failure, program, library_path ("nvrtcVersion"), target, NULL) };

  if (compiler.process)
    return g_memdup2 (&compiler, sizeof compiler);
  fb_fail (error, FB_ERROR_REFUSED, "no kernel can be compiled: %s", failure->message);
  return NULL;
}

void
fb_compiler_free (FbCompiler *compiler)
{
  g_subprocess_force_exit (compiler->process);
  g_object_unref (compiler->process);
  g_free (compiler);
}

gboolean
fb_compiler_is_alive (FbCompiler *compiler)
{
  return g_subprocess_get_identifier (compiler->process) != NULL;
}

static gboolean
receive (FbCompiler *compiler, gpointer data, gsize size)
{
  gsize received = 0;

  return g_input_stream_read_all (g_subprocess_get_stdout_pipe (compiler->process), data, size,
                                  &received, NULL, NULL)
         && received == size;
}

GBytes *
fb_compiler_run (FbCompiler *compiler, const char *source, GError **error)
{
  g_autofree char *data = NULL;
  FbCompilerReply reply;

  if (g_output_stream_write_all (g_subprocess_get_stdin_pipe (compiler->process), source,
                                 strlen (source) + 1, NULL, NULL, NULL)
      && receive (compiler, &reply, sizeof reply))
    data = g_malloc0 (reply.size + 1);
  if (!data || !receive (compiler, data, reply.size))
    fb_fail (error, FB_ERROR_REFUSED, "the process that compiles kernels has died");
  else if (!reply.is_cubin)
    fb_fail (error, FB_ERROR_REFUSED, "NVRTC could not compile a kernel: %.1000s", data);
  else
    return g_bytes_new_take (g_steal_pointer (&data), reply.size);
  return NULL;
}

GBytes *
fb_compile (const char *source, int arch, GError **error)
{
  g_autoptr (FbCompiler) compiler = fb_compiler_new (arch, error);

  return compiler ? fb_compiler_run (compiler, source, error) : NULL;
}
