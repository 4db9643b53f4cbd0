#include "servers.h"

#include "rig.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static Servers *
servers_new (const char *const *programs)
{
  for (; *programs; programs++)
    if (!g_file_test (*programs, G_FILE_TEST_IS_EXECUTABLE)) {
      g_test_skip_printf ("%s is missing: `./dev servers` installs it", *programs);
      return NULL;
    }

  Servers *servers = g_new0 (Servers, 1);
  servers->daemons = g_ptr_array_new_with_free_func (g_object_unref);
  return servers;
}

static guint16
find_free_port (void)
{
  g_autoptr (GSocketAddress) any = g_inet_socket_address_new_from_string ("127.0.0.1", 0);
  g_autoptr (GSocket) socket = g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);

  g_assert_true (g_socket_bind (socket, any, FALSE, NULL));
  g_autoptr (GSocketAddress) bound = g_socket_get_local_address (socket, NULL);
  return g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (bound));
}

static void
end_with_test (gpointer data)
{
  prctl (PR_SET_PDEATHSIG, SIGKILL);
}

static char *
log_path (const char *program)
{
  g_autofree char *name = g_path_get_basename (program);
  return g_strconcat (fb_test_folder (), "/", name, ".out", NULL);
}

static void
start_daemon (Servers *servers, const char *const *argv)
{
  g_autoptr (GSubprocessLauncher) launcher =
    g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_autofree char *log = log_path (argv[0]);
  g_autoptr (GError) error = NULL;

  g_subprocess_launcher_set_stdout_file_path (launcher, log);
  g_subprocess_launcher_set_child_setup (launcher, end_with_test, NULL, NULL);
  GSubprocess *daemon = g_subprocess_launcher_spawnv (launcher, argv, &error);
  g_assert_no_error (error);
  g_object_set_data_full (G_OBJECT (daemon), "log", g_steal_pointer (&log), g_free);
  g_ptr_array_add (servers->daemons, daemon);
}

/* Until the command succeeds. A daemon that has ended fails the test, with its log. */
static void
wait_for (Servers *servers, const char *command)
{
  for (;; g_usleep (G_USEC_PER_SEC / 10)) {
    g_autoptr (FbTestRun) run = fb_test_spawn (ARGS ("sh", "-c", command), NULL);
    if (run->status == 0)
      return;
    FB_EACH (GSubprocess, daemon, servers->daemons)
      if (!g_subprocess_get_identifier (daemon))
        g_error ("A server has ended: %s",
                 fb_test_read (g_object_get_data (G_OBJECT (daemon), "log")));
  }
}

static void
run_command (const char *command)
{
  g_autoptr (FbTestRun) run = fb_test_spawn (ARGS ("sh", "-c", command), NULL);

  g_assert_cmpstr (run->err, ==, "");
  g_assert_cmpint (run->status, ==, 0);
}

G_GNUC_PRINTF (2, 3)
static char *
write_settings (const char *name, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree char *text = g_strdup_vprintf (format, args);
  va_end (args);
  return fb_test_write (name, text, -1);
}

Servers *
start_sshd (void)
{
  Servers *servers = servers_new (ARGS ("/usr/sbin/sshd", "/usr/bin/ssh"));
  if (!servers)
    return NULL;

  const char *folder = fb_test_folder ();
  int port = find_free_port ();
  g_autofree char *server = write_settings (
    "sshd_config",
    "ListenAddress 127.0.0.1:%2$d\nHostKey %1$s/host\nAuthorizedKeysFile %1$s/user.pub\nPidFile "
    "none\nStrictModes no\n"
    "UsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nDisableForwarding "
    "yes\nPermitUserRC no\n"
    "Banner %1$s/banner\nSetEnv HOME=%1$s XDG_CACHE_HOME=%1$s/remote FAULTY_GATE=%1$s\n",
    folder, port);
  g_autofree char *client =
    write_settings ("ssh_config",
                    "HostName 127.0.0.1\nPort %2$d\nHostKeyAlias box\nIdentityFile "
                    "%1$s/user\nIdentitiesOnly yes\nIdentityAgent none\n"
                    "UserKnownHostsFile %1$s/known\nGlobalKnownHostsFile "
                    "/dev/null\nStrictHostKeyChecking yes\nBatchMode yes\n",
                    folder, port);

  run_command ("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done;"
               "echo \"box $(cat host.pub)\" >known; echo 'Authorised users only' >banner");
  /* As root, sshd wants this empty folder to confine its children in. */
  if (geteuid () == 0)
    g_assert_no_errno (g_mkdir_with_parents ("/run/sshd", 0755));
  start_daemon (servers, ARGS ("/usr/sbin/sshd", "-D", "-e", "-f", server));

  servers->via = g_strdup_printf ("ssh -F %s box", client);
  g_autofree char *probe = g_strconcat (servers->via, " true", NULL);
  wait_for (servers, probe);
  return servers;
}

Servers *
start_slurm (void)
{
  Servers *servers = servers_new (
    ARGS ("/usr/sbin/munged", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/bin/srun"));
  if (!servers)
    return NULL;

  const char *folder = fb_test_folder ();
  g_autofree char *host = g_strndup (g_get_host_name (), strcspn (g_get_host_name (), "."));
  g_autofree char *settings = write_settings (
    "slurm.conf",
    "ClusterName=test\nSlurmctldHost=%2$s(127.0.0.1)\nSlurmctldPort=%4$d\nSlurmdPort=%5$"
    "d\nSlurmUser=%3$s\nSlurmdUser=%3$s\n"
    "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket=%1$s/"
    "munge\nStateSaveLocation=%1$s/state\n"
    "SlurmdSpoolDir=%1$s/d\nSlurmctldPidFile=%1$s/ctld.pid\nSlurmdPidFile=%1$s/d.pid\nMailProg=/"
    "bin/true\nMpiDefault=none\n"
    "ProctrackType=proctrack/linuxproc\nSelectType=select/"
    "cons_tres\nSelectTypeParameters=CR_CPU\nKillWait=1\n"
    "SlurmdParameters=config_overrides\nSchedulerParameters=sched_interval=1\nReturnToService=2\n"
    "NodeName=%2$s NodeAddr=127.0.0.1 CPUs=2\nPartitionName=all Nodes=ALL Default=YES\n",
    folder, host, g_get_user_name (), find_free_port (), find_free_port ());
  g_autofree char *munge =
    g_strdup_printf ("cd '%s' && exec /usr/sbin/munged -F --force --key-file=$PWD/key "
                     "--socket=$PWD/munge --pid-file=$PWD/munge.pid "
                     "--seed-file=$PWD/seed",
                     folder);

  g_setenv ("SLURM_CONF", settings, TRUE);
  run_command ("mkdir state d; umask 077; head -c 128 /dev/urandom >key");
  start_daemon (servers, ARGS ("sh", "-c", munge));
  wait_for (servers, "munge -S munge -n");
  start_daemon (servers, ARGS ("/usr/sbin/slurmctld", "-D"));
  start_daemon (servers, ARGS ("/usr/sbin/slurmd", "-D"));
  wait_for (servers, "[ \"$(sinfo -h -o %t)\" = idle ]");
  servers->via = g_strdup ("srun --unbuffered --ntasks=1");
  return servers;
}

void
servers_stop (Servers *servers)
{
  /* A job that is left would keep its slurmstepd. */
  if (g_str_has_prefix (servers->via, "srun"))
    wait_for (servers, "jobs=$(squeue -h) && [ -z \"$jobs\" ]");
  FB_EACH (GSubprocess, daemon, servers->daemons) {
    g_subprocess_force_exit (daemon);
    g_subprocess_wait (daemon, NULL, NULL);
  }
  g_ptr_array_unref (servers->daemons);
  g_free (servers->via);
  g_free (servers);
}
