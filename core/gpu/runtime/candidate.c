#include "gpu/runtime/candidate.h"

gpointer
fb_candidate_add (GPtrArray *candidates, const FbCandidateClass *klass, gsize size, FbGpu *gpu,
                  const FbProgram *program, const char *id_format, ...)
{
  FbCandidate *candidate = g_malloc0 (size);
  va_list args;

  va_start (args, id_format);
  candidate->id = g_strdup_vprintf (id_format, args);
  va_end (args);
  candidate->klass = klass;
  candidate->gpu = gpu;
  candidate->engine = -1;
  candidate->program = program;
  candidate->knobs = json_object_new ();
  candidate->notes = g_ptr_array_new ();
  g_ptr_array_add (candidates, candidate);
  return candidate;
}

void
fb_candidate_free (FbCandidate *candidate)
{
  if (candidate->klass->unbuild)
    candidate->klass->unbuild (candidate);
  if (candidate->klass->finalize)
    candidate->klass->finalize (candidate);
  json_object_unref (candidate->knobs);
  g_ptr_array_unref (candidate->notes);
  g_free (candidate->id);
  g_free (candidate->why);
  g_free (candidate);
}
