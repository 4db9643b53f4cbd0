#include "machine.h"

#define SITE "/lib/python3.12/site-packages"

static void
install (const char *folder, const char *soname, const char *numbers)
{
  g_autofree char *built = g_strdup_printf ("tests/machines/stand-in-%s.so", soname);
  g_autofree char *source = fb_test_built (built), *contents = NULL;
  g_autofree char *name = g_build_filename (folder, soname, NULL);
  g_autofree char *beside = g_strconcat (name, ".numbers", NULL);
  gsize size = 0;

  g_assert_true (g_file_get_contents (source, &contents, &size, NULL));
  g_free (fb_test_write (name, contents, (gssize)size));
  g_free (fb_test_write (beside, numbers, -1));
}

/* As pip does. The @numbers of NVRTC and cuBLASLt start with their release of CUDA. */
static void
install_wheel (const char *site, const char *package, const char *library, const char *numbers)
{
  if (!numbers)
    return;

  g_autofree char *folder = g_strdup_printf ("%s/nvidia/%s/lib", site, package);
  g_autofree char *soname =
    g_strdup_printf ("%s.so.%.2s", library, g_str_equal (package, "cudnn") ? "9" : numbers);
  install (folder, soname, numbers);
}

static void
install_set (const char *site, const Set *set)
{
  g_autofree char *header = g_strconcat (site, "/nvidia/cudnn/include/cudnn_version.h", NULL);
  /* By this the search ranks copies, and so puts a good stand-in before any real one. */
  g_autofree char *text = g_strdup_printf ("#define CUDNN_MAJOR 9\n#define CUDNN_MINOR %.2s\n",
                                           set->cudnn ? set->cudnn + 1 : "");

  if (set->cudnn)
    g_free (fb_test_write (header, text, -1));
  install_wheel (site, "cudnn", "libcudnn", set->cudnn);
  install_wheel (site, "cuda_nvrtc", "libnvrtc", set->nvrtc);
  install_wheel (site, "cublas", "libcublasLt", set->cublas);
}

void
machine_install (const Machine *machine)
{
  if (machine->driver)
    install ("driver", "libcuda.so.1", machine->driver);
  install_set ("venv" SITE, &machine->active);
  install_set (".local" SITE, &machine->user);
  install_set ("share/fuseboard/libraries", &machine->own);
}

FbTestRun *
machine_run (const char *setting, const char *arguments)
{
  static const char script[] =
    "unset CUDNN_ROOT CUDNN_PATH CUDNN_HOME CONDA_PREFIX CUDA_HOME CUDA_PATH FUSEBOARD_CACHE;"
    "export LD_LIBRARY_PATH=$HOME/driver VIRTUAL_ENV=$HOME/venv XDG_DATA_HOME=$HOME/share;"
    "ulimit -c 0; exec \"$0\" $1";
  g_autofree char *program = fb_test_built ("app/fuseboard");

  return fb_test_spawn ((const char *[]){ "sh", "-c", script, program, arguments, NULL },
                        (const char *[]){ setting, NULL });
}
