#include "print-report.h"
#include "session.h"

#include <stdio.h>

static gboolean
run_plan (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  gboolean candidates = FALSE;
  const GOptionEntry entries[] = {
    { "candidates", 0, 0, G_OPTION_ARG_NONE, &candidates, "List every group's candidates" },
    { NULL },
  };

  if (!fb_session_parse (&session, cli, FB_SESSION_GRAPH | FB_SESSION_TARGET | FB_SESSION_GRAD,
                         entries, error))
    return FALSE;

  gboolean ok = fb_session_run (&session, (FbJob){ .effort = FB_EFFORT_PLAN }, error);
  if (!cli->json) {
    fb_print_report (cli->report, candidates);
    if (ok && fb_json_get (fb_json_get_object (cli->report, "device"), "why"))
      printf ("\n--target h200 shows what cuDNN would do on that GPU.\n");
  }
  return ok;
}

const FbCommand fb_command_plan = {
  .name = "plan",
  .operand = "GRAPH",
  .summary = "Say how it would run, on this GPU or on a device profile",
  .run = run_plan,
};
