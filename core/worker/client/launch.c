#include "worker/client/launch.h"

#include "base/error.h"
#include "worker/devices/places.h"
#include "worker/protocol/protocol.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

/* The CPU back end has threads of its own, and each of OpenBLAS's would map 128 MiB for nothing. */
#define BLAS_THREADS "OPENBLAS_NUM_THREADS"
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

char **
fb_launch_parse (const char *via, GError **error)
{
  g_autoptr (GError) problem = NULL;
  char **argv = NULL;

  if (!g_shell_parse_argv (via, NULL, &argv, &problem))
    fb_fail (error, FB_ERROR_USAGE,
             "\"%s\" is no command to start a worker behind, as 'ssh gpubox' is. %s.", via,
             problem->message);
  return argv;
}

/* ssh joins its arguments for a shell and srun does not, so no quoting suits both. A script on
 * stdin needs none. The path here comes first, since a cluster may share this very build. The shell
 * stays, so that a signal comes back as an exit code, which ssh hands on. */
static char *
make_script (const char *local)
{
  g_autofree char *quoted = g_shell_quote (local ? local : "");

  return g_strdup_printf (
    "w=$FUSEBOARD_WORKER; for c in %s fuseboard-worker \"$HOME/.local/bin/fuseboard-worker\"; do "
    "[ -z \"$w\" ] && [ -x \"$(command -v \"$c\")\" ] && w=$c; done; "
    "[ -n \"$w\" ] || exit %d; " BLAS_THREADS "=1 \"$w\"; exit $?\n",
    quoted, EXIT_NOT_FOUND);
}

static void
end_with_parent (gpointer signal_number)
{
  prctl (PR_SET_PDEATHSIG, GPOINTER_TO_INT (signal_number));
}

GSubprocess *
fb_launch_worker (const char *via, char **script, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
    g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE
                               | G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *local = fb_place_worker ();
  g_autoptr (GError) problem = NULL;

  if (via) {
    g_auto (GStrv) words = fb_launch_parse (via, error);
    if (!words)
      return NULL;
    g_strv_builder_addv (builder, (const char **)words);
    /* Otherwise srun holds back what does not end in a newline. */
    g_subprocess_launcher_setenv (launcher, "SLURM_UNBUFFEREDIO", "1", TRUE);
    g_subprocess_launcher_setenv (launcher, "SLURM_JOB_NAME", "fuseboard", FALSE);
  } else if (!local) {
    fb_fail (
      error, FB_ERROR_DEVICE,
      "fuseboard-worker is missing: it belongs beside fuseboard. Build or install it again.");
    return NULL;
  }
  g_subprocess_launcher_setenv (launcher, BLAS_THREADS, "1", TRUE);
  g_strv_builder_add (builder, via ? "sh" : local);

  /* A launcher gets the chance to give up its job. */
  g_subprocess_launcher_set_child_setup (launcher, end_with_parent,
                                         GINT_TO_POINTER (via ? SIGTERM : SIGKILL), NULL);
  g_auto (GStrv) argv = g_strv_builder_end (builder);
  GSubprocess *process =
    g_subprocess_launcher_spawnv (launcher, (const char *const *)argv, &problem);
  if (!process)
    fb_fail (error, FB_ERROR_DEVICE, "The worker cannot be started. %s.", problem->message);
  *script = process && via ? make_script (local) : NULL;
  return process;
}

gboolean
fb_launch_is_queued (const char *line)
{
  return strstr (line, "queued and waiting") || strstr (line, "step creation temporarily disabled")
         || strstr (line, "step creation still disabled");
}

static gboolean
is_crash (int signal_number)
{
  return signal_number == SIGSEGV || signal_number == SIGBUS || signal_number == SIGABRT
         || signal_number == SIGILL || signal_number == SIGFPE || signal_number == SIGTRAP
         || signal_number == SIGSYS;
}

/* The last two lines, since launchers often add one of their own after the cause. */
static char *
last_words (const char *log)
{
  g_autofree char *valid = g_utf8_make_valid (log, -1);
  g_auto (GStrv) lines = g_strsplit_set (valid, "\r\n", -1);
  const char *last = NULL, *before = NULL;

  for (char **line = lines; *line; line++)
    if (*g_strstrip (*line)) {
      before = last;
      last = *line;
    }
  if (!last)
    return g_strdup ("");
  return before ? g_strdup_printf (" It said: %s / %s", before, last)
                : g_strdup_printf (" It said: %s", last);
}

/* The last words of cuDNN, and of the system's loader. */
static gboolean
lacks_library (const char *said)
{
  static const char *const signs[] = { "Unable to load any of",    "Cannot load symbol",
                                       "Could not load symbol",    "symbol lookup error",
                                       "loading shared libraries", "' not found (required by" };

  for (guint i = 0; i < G_N_ELEMENTS (signs); i++)
    if (strstr (said, signs[i]))
      return TRUE;
  return FALSE;
}

FbWorkerEnd
fb_launch_explain (GSubprocess *process, const char *via, gboolean greeted, const char *log,
                   char **reason)
{
  int code = g_subprocess_get_if_exited (process)
               ? g_subprocess_get_exit_status (process)
               : EXIT_SIGNAL_BASE + g_subprocess_get_term_sig (process);
  int signal_number =
    code > EXIT_SIGNAL_BASE && code < EXIT_SIGNAL_BASE + NSIG ? code - EXIT_SIGNAL_BASE : 0;
  g_autofree char *said = last_words (log);

  /* No trial is to blame for that, and none may be remembered as crashing. */
  if (lacks_library (said)) {
    *reason = g_strdup_printf ("The worker lacks a library, or has too old a one. %s%s",
                               greeted ? "`fuseboard doctor` says which it took."
                                       : "`./dev worker` builds one that brings its own.",
                               said);
    return FB_END_FINAL;
  }
  if (!greeted && via && code == EXIT_NOT_FOUND) {
    *reason =
      g_strdup_printf ("There is no fuseboard-worker behind `%s`. Install Fuseboard " FB_VERSION
                       " there, on the PATH or in ~/.local/bin, or add `env FUSEBOARD_WORKER=PATH` "
                       "to the command.%s",
                       via, said);
    return FB_END_FINAL;
  }
  if (!greeted && via) {
    *reason =
      g_strdup_printf ("`%s` ended with status %d before a worker started.%s", via, code, said);
    return FB_END_OUTSIDE;
  }
  /* GLib, C++ and Slurm, in turn. */
  if (strstr (log, "failed to allocate") || strstr (log, "bad_alloc") || strstr (log, "oom-kill")
      || strstr (log, "oom_kill")) {
    *reason = g_strdup ("The worker ran out of memory.");
    return FB_END_NO_MEMORY;
  }
  if (is_crash (signal_number)) {
    *reason = g_strdup_printf ("The worker crashed (%s).", g_strsignal (signal_number));
    return FB_END_FAULT;
  }

  switch (code) {
  case FB_EXIT_DEVICE_LOST:
    *reason = g_strdup_printf ("The GPU faulted.%s", said);
    return FB_END_FAULT;
  case FB_EXIT_HUNG:
    *reason = g_strdup ("The worker hung.");
    return FB_END_FAULT;
  case FB_EXIT_UNCANCELLED:
    *reason = g_strdup ("The worker was slow to drop an older run.");
    return FB_END_OUTSIDE;
  case FB_EXIT_NONSENSE:
    *reason = g_strdup_printf ("The worker could not read what it was sent.%s", said);
    return FB_END_NONSENSE;
  default:
    break;
  }

  if (via)
    *reason = g_strdup_printf ("The link through `%s` dropped, with status %d.%s", via, code, said);
  else if (signal_number)
    *reason = g_strdup_printf (
      "The worker was ended from outside (%s).%s", g_strsignal (signal_number),
      signal_number == SIGKILL ? " The system does that when memory runs out." : "");
  else
    *reason = g_strdup_printf ("The worker ended with status %d.%s", code, said);
  /* Here, a library that calls exit() has failed as surely as one that crashes. */
  return via || signal_number ? FB_END_OUTSIDE : FB_END_FAULT;
}
