#include "base/file.h"
#include "base/text.h"
#include "print.h"
#include "session.h"
#include "table.h"

#include <stdio.h>

static void
print_devices (JsonArray *devices)
{
  g_autoptr (FbTable) table = fb_table_new ("--device", "name", ">memory", NULL);

  fb_print_heading ("Devices");
  FB_JSON_EACH_OBJECT (device, devices) {
    double memory = fb_json_get_real (device, "memory", 0);

    fb_table_add (table, fb_json_get_string (device, "id", NULL));
    fb_table_add (table, fb_json_get_string (device, "name", NULL));
    fb_table_take (table, memory > 0 ? fb_format_bytes (memory) : NULL);
  }
  fb_table_print (table);
}

/* What keeps every GPU from use is said once, at the end. */
static void
print_unusable (JsonArray *cards, const char *why_cpu)
{
  FB_JSON_EACH_OBJECT (card, cards) {
    const char *why = fb_json_get_string (card, "why", "");

    fb_print_wrapped ("", "%s (%s) cannot be used. %s", fb_json_get_string (card, "id", ""),
                      fb_json_get_string (card, "name", ""), strstr (why_cpu, why) ? "" : why);
  }
}

/* Advice that is in @said is not given again. */
static void
print_library (const char *lead, JsonObject *library, GString *said)
{
  const char *indent = "          ", *fix = fb_json_get_string (library, "fix", "");
  JsonObject *unsuitable = fb_json_get_object (library, "unsuitable");

  if (fb_json_get_bool (library, "found", FALSE))
    fb_print_wrapped (
      lead, "%s: %s, by way of %s", fb_json_get_string (library, "version", "found"),
      fb_json_get_string (library, "path", ""), fb_json_get_string (library, "origin", ""));
  else
    fb_print_wrapped (lead, "missing: %s", fb_json_get_string (library, "why", ""));
  FB_JSON_EACH (other, fb_json_get_array (library, "others")) {
    const char *path = fb_json_as_string (other, "");

    fb_print_wrapped (indent, "not taken: %s", fb_json_get_string (unsuitable, path, path));
  }
  if (!strstr (said->str, fix))
    fb_print_wrapped (indent, "%s", fix);
  g_string_append (said, fix);
}

static void
print_survey (JsonObject *survey)
{
  JsonObject *libraries = fb_json_get_object (survey, "libraries");
  const char *why_cpu = fb_json_get_string (fb_json_get_object (survey, "device"), "why", "");
  g_autoptr (GString) said = g_string_new (why_cpu);

  fb_print_wrapped ("", "Fuseboard %s on %s", fb_json_get_string (survey, "version", ""),
                    fb_json_get_string (survey, "host", ""));
  print_devices (fb_json_get_array (survey, "devices"));
  print_unusable (fb_json_get_array (survey, "unusable"), why_cpu);
  fb_print_heading ("Libraries");
  print_library ("driver    ", fb_json_get_object (libraries, "driver"), said);
  print_library ("cuDNN     ", fb_json_get_object (libraries, "cudnn"), said);
  print_library ("NVRTC     ", fb_json_get_object (libraries, "nvrtc"), said);
  print_library ("cuBLASLt  ", fb_json_get_object (libraries, "cublas"), said);
  putchar ('\n');
}

static void
print_choice (JsonObject *device)
{
  if (fb_json_get (device, "why"))
    fb_print_wrapped ("", "Graphs run on the CPU. %s", fb_json_get_string (device, "why", ""));
  else
    fb_print_wrapped ("", "Graphs run on %s.", fb_json_get_string (device, "name", ""));
}

static JsonObject *
ask_survey (FbSession *session, const char *device, GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  fb_session_connect (session, device);
  while (fb_client_get_state (session->client) != FB_CLIENT_READY
         && fb_client_get_state (session->client) != FB_CLIENT_FAILED)
    g_main_context_iteration (NULL, TRUE);
  fb_client_list_devices (session->client, NULL, fb_session_keep_result, &result);
  return fb_client_list_devices_finish (fb_session_wait (session, &result), error);
}

static gboolean
save_profile (FbSession *session, const char *path, GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  fb_client_read_profile (session->client, NULL, fb_session_keep_result, &result);
  g_autofree char *profile =
    fb_client_read_profile_finish (fb_session_wait (session, &result), error);
  if (!profile || !fb_file_write (path, profile, -1, error))
    return FALSE;
  if (!session->cli->json)
    fb_print_wrapped ("", "Saved the profile. Use it with `fuseboard plan GRAPH --target %s`.",
                      path);
  return TRUE;
}

static gboolean
run_doctor (FbCli *cli, GError **error)
{
  g_auto (FbSession) session = { 0 };
  g_autofree char *profile = NULL;
  const GOptionEntry entries[] = {
    { "profile", 0, 0, G_OPTION_ARG_FILENAME, &profile,
      "Save the GPU's profile, for planning without it", "FILE" },
    { NULL },
  };

  if (!fb_session_parse (&session, cli, 0, entries, error))
    return FALSE;

  g_autoptr (GError) problem = NULL;
  g_autoptr (JsonObject) survey = ask_survey (&session, session.device, &problem);

  /* A GPU that fails to open is just when the libraries are worth a look. */
  if (!survey && !session.via)
    survey = ask_survey (&session, "cpu", NULL);
  /* A card that suits may still fail to open, as when another program has all its memory. */
  if (!problem)
    fb_json_set (survey, "device",
                 fb_json_from_object (fb_json_copy (fb_client_get_device (session.client))));
  if (survey)
    fb_cli_report (cli, survey);
  if (survey && !cli->json)
    print_survey (survey);
  if (problem) {
    g_propagate_error (error, g_steal_pointer (&problem));
    return FALSE;
  }
  if (!cli->json)
    print_choice (fb_client_get_device (session.client));
  return !profile || save_profile (&session, profile, error);
}

const FbCommand fb_command_doctor = {
  .name = "doctor",
  .summary = "List the GPUs and libraries found, and how to get what is missing",
  .run = run_doctor,
};
