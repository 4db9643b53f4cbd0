#include "gpu/call/saved-plan.h"

#include "base/json.h"
#include "gpu/tune/providers.h"

#define PLAN_KIND "tuned"
#define GROUPINGS_KIND "groupings"

/* All that a plan depends on. Groupings go by node, so the names count. */
static char *
make_key (const FbRequest *request)
{
  g_autofree char *program = fb_program_format (request->program);
  GString *key = g_string_new (program);

  FB_EACH (FbPrim, prim, request->program->prims)
    g_string_append_printf (key, "%s%s%s\n", prim->node, prim->is_weight ? " weight" : "",
                            prim->kind == FB_PRIM_INPUT && prim->params.is_updated ? " updated"
                                                                                   : "");
  FB_JSON_EACH_MEMBER (group, pin, request->pins)
    g_string_append_printf (key, "%s: %s\n", group, fb_json_as_string (pin, ""));
  g_string_append_printf (key, "%d %d", request->engines, request->effort);
  return g_string_free (key, FALSE);
}

static JsonNode *
write_exceptions (GHashTable *exceptions)
{
  JsonObject *json = json_object_new ();
  GHashTableIter iter;
  gpointer node, grouping;

  for (g_hash_table_iter_init (&iter, exceptions);
       g_hash_table_iter_next (&iter, &node, &grouping);)
    json_object_set_int_member (json, node, GPOINTER_TO_INT (grouping));
  return fb_json_from_object (json);
}

static JsonObject *
write_groupings (const FbGroupings *groupings)
{
  return fb_json_object ("grouping", fb_json_int (groupings->usual), "exceptions",
                         groupings->exceptions ? write_exceptions (groupings->exceptions) : NULL,
                         NULL);
}

/* The caller frees the exceptions. */
static FbGroupings
read_groupings (JsonObject *json)
{
  FbGroupings groupings = { fb_json_get_int (json, "grouping", 0) };

  if (fb_json_get (json, "exceptions"))
    groupings.exceptions = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  FB_JSON_EACH_MEMBER (node, grouping, fb_json_get_object (json, "exceptions"))
    g_hash_table_insert (groupings.exceptions, g_strdup (node),
                         GINT_TO_POINTER (fb_json_as_int (grouping, 0)));
  return groupings;
}

static void
put (FbGpu *gpu, const char *kind, const FbRequest *request, JsonObject *json)
{
  g_autofree char *key = make_key (request);

  fb_cache_put_json (gpu->cache, kind, key, json);
}

static JsonObject *
get (FbGpu *gpu, const char *kind, const FbRequest *request)
{
  g_autofree char *key = make_key (request);

  return fb_cache_get_json (gpu->cache, kind, key);
}

void
fb_groupings_save (FbGpu *gpu, const FbRequest *request, const FbGroupings *groupings)
{
  g_autoptr (JsonObject) json = write_groupings (groupings);

  put (gpu, GROUPINGS_KIND, request, json);
}

gboolean
fb_groupings_load (FbGpu *gpu, const FbRequest *request, FbGroupings *groupings)
{
  g_autoptr (JsonObject) json = get (gpu, GROUPINGS_KIND, request);

  *groupings = read_groupings (json);
  return json != NULL;
}

void
fb_plan_save (FbGpu *gpu, const FbRequest *request, const FbPlan *plan, const char *const *chosen)
{
  g_autoptr (JsonObject) json = write_groupings (&plan->groupings);
  JsonObject *accepted = json_object_new ();

  fb_json_set (json, "accepted", fb_json_from_object (accepted));
  for (guint i = 0; i < plan->groups->len; i++) {
    const FbGroup *group = plan->groups->pdata[i];

    if (group->cudnn)
      json_object_set_boolean_member (accepted, group->key, TRUE);
    if (group->program)
      fb_json_push (json, "steps", fb_json_strings ((const char *[]){ group->key, chosen[i] }, 2));
  }
  put (gpu, PLAN_KIND, request, json);
}

static gboolean
was_accepted (const FbGroup *group, gpointer accepted, GError **error)
{
  return fb_json_get (accepted, group->key)
         || fb_fail (error, FB_ERROR_REFUSED, "it was not cuDNN's when the graph was tuned");
}

static FbPlan *
plan_again (const FbProgram *program, JsonObject *json)
{
  FbGroupings groupings = read_groupings (json);
  g_autoptr (GHashTable) exceptions G_GNUC_UNUSED = groupings.exceptions;

  return fb_plan_new_mixed (program, &groupings, was_accepted,
                            fb_json_get_object (json, "accepted"));
}

static FbCandidate *
steal_candidate (GPtrArray *proposed, const char *id)
{
  for (guint i = 0; i < proposed->len; i++)
    if (g_str_equal (((FbCandidate *)proposed->pdata[i])->id, id))
      return g_ptr_array_steal_index (proposed, i);
  return NULL;
}

/* cuDNN is asked last, and so only what it has answered in the worker. */
static FbCandidate *
propose_again (FbGpu *gpu, FbCudnn *cudnn, const FbGroup *group, const char *id)
{
  g_autoptr (GPtrArray) kernels =
                          g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free),
                        engines =
                          g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  FbCandidate *candidate;

  fb_propose_kernels (gpu, group->program, kernels);
  candidate = steal_candidate (kernels, id);
  if (candidate || !group->cudnn)
    return candidate;
  fb_cudnn_propose (cudnn, group->program, group->cudnn, engines, NULL);
  return steal_candidate (engines, id);
}

static gboolean
choose_again (FbSavedPlan *saved, FbGpu *gpu, FbCudnn *cudnn, JsonArray *steps, GError **error)
{
  g_autoptr (GHashTable) made = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  guint n_steps = 0;

  for (guint i = 0; i < saved->plan->groups->len; i++) {
    const FbGroup *group = saved->plan->groups->pdata[i];

    if (!group->program)
      continue;

    JsonArray *step = fb_json_as_array (fb_json_at (steps, n_steps++));
    const char *id = fb_json_as_string (fb_json_at (step, 1), ""),
               *node = ((FbPrim *)group->prims->pdata[0])->node;
    g_autofree char *name = g_strconcat (group->key, id, NULL);

    if (!g_str_equal (fb_json_as_string (fb_json_at (step, 0), ""), group->key))
      return fb_fail (error, FB_ERROR_REFUSED, "%s: its group is not the one that was tuned.",
                      node);
    saved->chosen[i] = g_hash_table_lookup (made, name);
    if (saved->chosen[i])
      continue;
    saved->chosen[i] = propose_again (gpu, cudnn, group, id);
    if (!saved->chosen[i])
      return fb_fail (error, FB_ERROR_REFUSED,
                      "%s: it was tuned to run on %s, which is not on offer in this process.", node,
                      id);
    g_ptr_array_add (saved->candidates, saved->chosen[i]);
    g_hash_table_insert (made, g_steal_pointer (&name), saved->chosen[i]);
  }
  return TRUE;
}

FbSavedPlan *
fb_saved_plan_load (FbGpu *gpu, FbCudnn *cudnn, const FbRequest *request, GError **error)
{
  g_autoptr (JsonObject) json = get (gpu, PLAN_KIND, request);
  g_autoptr (FbSavedPlan) saved = NULL;

  if (!json) {
    fb_fail (error, FB_ERROR_REFUSED,
             "The cache has no tuned plan of this graph for the %s. Check that FUSEBOARD_CACHE, or "
             "else ~/.cache/fuseboard, can be written.",
             gpu->name);
    return NULL;
  }
  saved = g_new (FbSavedPlan, 1);
  saved->plan = plan_again (request->program, json);
  saved->chosen = g_new0 (FbCandidate *, saved->plan->groups->len + 1);
  saved->candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  return choose_again (saved, gpu, cudnn, fb_json_get_array (json, "steps"), error)
           ? g_steal_pointer (&saved)
           : NULL;
}

void
fb_saved_plan_free (FbSavedPlan *saved)
{
  g_ptr_array_unref (saved->candidates);
  fb_plan_free (saved->plan);
  g_free (saved->chosen);
  g_free (saved);
}
