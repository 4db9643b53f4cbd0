/* What the commands of `fuseboard` share. A command is a file command-NAME.c that defines one
 * FbCommand, a line below and a line in main.c's table. */
#pragma once

#include "graph/graph.h"

typedef struct _FbCli FbCli;

typedef struct {
  const char *name;
  const char *operand; /* "GRAPH", "FILE" or two of them, "A B", or NULL if it takes none */
  const char *summary; /* for --help: "Infer every type and shape" */
  /* Calls fb_cli_parse first. If it fails with @error set, main prints that, adds it to the
   * report's diagnostics and takes the exit code from its FbError. If it fails without, as it does
   * when the report already says why, the code is 1. */
  gboolean (*run) (FbCli *cli, GError **error);
} FbCommand;

extern const FbCommand fb_command_check;
extern const FbCommand fb_command_export, fb_command_import;
extern const FbCommand fb_command_run, fb_command_compare;
extern const FbCommand fb_command_plan;
extern const FbCommand fb_command_sweep;
extern const FbCommand fb_command_quantize;
extern const FbCommand fb_command_doctor;

struct _FbCli {
  const FbCommand *command;
  char **arguments; /* the command's name and what follows it */
  gboolean json;    /* with --json, print nothing on stdout: main prints @report */
  /* Starts with "ok" and "diagnostics". main sets "ok", and without --json prints the diagnostics
   * on stderr after the command's own output. */
  JsonObject *report;

  /* Set by fb_cli_parse. */
  char *path, *second_path; /* the operands */
  char **dims, **inputs, **archives, *seed;
  /* The last one loaded. Held to the end, since freeing a large graph takes a third as long as
   * reading it. */
  FbGraph *graph;
};

typedef enum {
  FB_CLI_PLAIN = 0,
  FB_CLI_OVERRIDES = 1 << 0, /* --dim, --seed, --input and --inputs */
} FbCliFlags;

/* Reads the operand, --json, --help, the options of @flags and the command's own @entries, or NULL.
 * Declare text options as G_OPTION_ARG_FILENAME, which takes the bytes as they are in any locale.
 */
gboolean fb_cli_parse (FbCli *cli, FbCliFlags flags, const GOptionEntry *entries, GError **error);

/* Loads the operand and applies the overrides. The graph may have errors. A command that reads
 * cli->dims in its own way steals them first. */
FbGraph *fb_cli_load_graph (FbCli *cli, GError **error);
/* Adds the graph's "diagnostics" and "tensors" to the report. FALSE if the graph has errors. */
gboolean fb_cli_report_graph (FbCli *cli, FbGraph *graph);
/* Sets the keys of @more in the report, but for its diagnostics, which join those there. */
void fb_cli_report (FbCli *cli, JsonObject *more);
/* Takes @diagnostic. */
void fb_cli_add_diagnostic (FbCli *cli, FbDiagnostic *diagnostic);

/* For main. The second prints the report or the diagnostics. What @cli holds ends with the process.
 */
void fb_cli_init (FbCli *cli, const FbCommand *command, char **arguments);
void fb_cli_finish (FbCli *cli, gboolean ok, const GError *error);
