#include "worker/protocol/job.h"

#include "base/json.h"

static const char *const engines_names[] = {
  [FB_ENGINES_CUDNN] = "cudnn",
  [FB_ENGINES_FASTEST] = "fastest",
  [FB_ENGINES_CUDNN_ONLY] = "cudnn-only",
  [FB_ENGINES_AS_WRITTEN] = "as-written",
};

const char *
fb_engines_name (FbEngines engines)
{
  return engines_names[engines];
}

gboolean
fb_engines_parse (const char *name, FbEngines *engines)
{
  for (guint i = 0; i < G_N_ELEMENTS (engines_names); i++)
    if (g_ascii_strcasecmp (name, engines_names[i]) == 0) {
      *engines = (FbEngines)i;
      return TRUE;
    }
  return FALSE;
}

JsonObject *
fb_job_to_json (const FbJob *job)
{
  return fb_json_object ("folder", fb_json_string (job->folder), "engines",
                         fb_json_string (fb_engines_name (job->engines)), "effort",
                         fb_json_int (job->effort), "live", fb_json_bool (job->live), "verify",
                         fb_json_bool (job->verify), "insights", fb_json_bool (job->insights),
                         "strict", fb_json_bool (job->strict), "reference",
                         fb_json_int (job->reference), "grad", fb_json_string (job->grad), NULL);
}

void
fb_job_from_json (FbJob *job, JsonObject *object)
{
  gint64 effort = fb_json_get_int (object, "effort", FB_EFFORT_TUNED);

  *job = (FbJob){
    .folder = fb_json_get_string (object, "folder", NULL),
    .effort = (FbEffort)CLAMP (effort, FB_EFFORT_PLAN, FB_EFFORT_TUNED),
    .live = fb_json_get_bool (object, "live", FALSE),
    .verify = fb_json_get_bool (object, "verify", FALSE),
    .insights = fb_json_get_bool (object, "insights", FALSE),
    .strict = fb_json_get_bool (object, "strict", FALSE),
    .reference = (FbReferencePlace)CLAMP (fb_json_get_int (object, "reference", 0),
                                          FB_REFERENCE_AUTO, FB_REFERENCE_DEVICE),
    .grad = fb_json_get_string (object, "grad", NULL),
  };
  fb_engines_parse (fb_json_get_string (object, "engines", ""), &job->engines);
}
