/* The command line. Without a command it starts the editor. */
#include "base/error.h"
#include "base/text.h"
#include "cli.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const FbCommand *const commands[] = {
  &fb_command_check,   &fb_command_run,    &fb_command_plan,
  &fb_command_compare, &fb_command_sweep,  &fb_command_quantize,
  &fb_command_export,  &fb_command_import, &fb_command_doctor,
};

enum { EXIT_DONE, EXIT_WRONG, EXIT_USAGE, EXIT_NO_DEVICE };

static void
print_help (void)
{
  printf ("Fuseboard draws cuDNN graphs and runs them on the GPU.\n\n");
  printf ("  fuseboard %-14s Open the editor\n", "[GRAPH]");
  printf ("  fuseboard %-14s Open it on an example, such as first-graph\n", "--example NAME");
  for (guint i = 0; i < G_N_ELEMENTS (commands); i++) {
    g_autofree char *form = g_strjoin (" ", commands[i]->name, commands[i]->operand, NULL);

    printf ("  fuseboard %-14s %s\n", form, commands[i]->summary);
  }
  printf ("\n`fuseboard COMMAND --help` lists a command's options. Every command takes --json.\n"
          "Exit codes: 0 done; 1 the graph, a file or a result is wrong; 2 wrong usage;\n"
          "3 the device or the worker cannot be had.\n");
}

static const FbCommand *
find_command (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_strcmp0 (name, commands[i]->name) == 0)
      return commands[i];
  return NULL;
}

static gboolean
refuse_command (const char *word, GError **error)
{
  const char *names[G_N_ELEMENTS (commands)], *similar;
  g_autofree char *list = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    names[i] = commands[i]->name;
  list = fb_format_list (names, G_N_ELEMENTS (names), "or");
  if (*word == '-' || find_command (word))
    return fb_fail (error, FB_ERROR_USAGE,
                    "Options and files follow a command: %s. See `fuseboard --help`.", list);
  if ((similar = fb_similar_name (word, names, G_N_ELEMENTS (names))))
    return fb_fail (error, FB_ERROR_USAGE, "There is no command or file \"%s\". Did you mean %s?",
                    word, similar);
  return fb_fail (error, FB_ERROR_USAGE, "There is no command or file \"%s\". Try %s.", word, list);
}

/* Returns only if it fails. */
static gboolean
start_editor (char **arguments, GError **error)
{
  g_autofree char *self = NULL, *folder = NULL, *editor = NULL;
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) argv = NULL;

  for (char **at = arguments; *at && !g_str_has_prefix (*at, "--example"); at++)
    if (**at == '-' || !(strpbrk (*at, "./") || g_file_test (*at, G_FILE_TEST_EXISTS)))
      return refuse_command (*at, error);
  if (!(self = g_file_read_link ("/proc/self/exe", error)))
    return FALSE;
  folder = g_path_get_dirname (self);
  editor = g_build_filename (folder, "fuseboard-editor", NULL);
  g_strv_builder_add (builder, editor);
  g_strv_builder_addv (builder, (const char **)arguments);
  argv = g_strv_builder_end (builder);
  execv (editor, argv);
  /* Python's package has no editor of its own. */
  if (errno == ENOENT)
    execvp ("fuseboard-editor", argv);
  return fb_fail (error, FB_ERROR_DEVICE,
                  "The editor, %s, cannot be started: %s. The commands of `fuseboard --help` work "
                  "without it.",
                  editor, g_strerror (errno));
}

static int
exit_code (const GError *error)
{
  if (g_error_matches (error, FB_ERROR, FB_ERROR_USAGE))
    return EXIT_USAGE;
  if (g_error_matches (error, FB_ERROR, FB_ERROR_DEVICE)
      || g_error_matches (error, FB_ERROR, FB_ERROR_DEVICE_LOST))
    return EXIT_NO_DEVICE;
  return EXIT_WRONG;
}

static int
run (FbCli *cli, char **arguments)
{
  g_autoptr (GError) error = NULL;
  gboolean ok;

  fb_cli_init (cli, find_command (arguments[0]), arguments);
  ok = cli->command ? cli->command->run (cli, &error) : start_editor (arguments, &error);
  fb_cli_finish (cli, ok, error);
  return ok ? EXIT_DONE : exit_code (error);
}

int
main (int argc, char **argv)
{
  char **arguments = argv + (argc > 0);
  const char *first = arguments[0] ? arguments[0] : "";
  int status = EXIT_DONE;
  FbCli cli;

  /* Only the character set: numbers have a decimal point everywhere, and messages one language. */
  setlocale (LC_CTYPE, "");
  g_set_prgname ("fuseboard");

  if (g_str_equal (first, "help") && find_command (arguments[1]))
    status = run (&cli, (char *[]){ arguments[1], "--help", NULL });
  else if (g_strv_contains ((const char *const[]){ "help", "--help", "-h", NULL }, first))
    print_help ();
  else if (g_str_equal (first, "--version"))
    printf ("fuseboard %s\n", FB_VERSION);
  else
    status = run (&cli, arguments);

  if (fflush (stdout) != 0 || ferror (stdout)) {
    fprintf (stderr, "error: The output could not be written: %s.\n", g_strerror (errno));
    status = status == EXIT_DONE ? EXIT_WRONG : status;
  }
  exit (status); /* from here, where a leak checker can still see what @cli holds */
}
