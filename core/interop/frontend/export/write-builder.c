/* The function that builds one group, which has the same steps in Python and in C++. */
#include "interop/frontend/export/frontend.h"

static void
write_call (GString *out, const FbFrontendLanguage *language, const char *call)
{
  g_string_append_printf (out, "    %s%s%s\n", language->call_start, call, language->call_end);
}

static void
write_engine (GString *out, const FbFrontendLanguage *language, JsonObject *candidate)
{
  g_autoptr (GPtrArray) knobs = fb_code_list ();
  g_autofree char *head =
    g_strdup_printf ("%screate_execution_plan(%" G_GINT64_FORMAT ", {", language->call_start,
                     fb_json_get_int (candidate, "engine", 0));
  g_autofree char *tail = g_strconcat ("})", language->call_end, NULL);

  FB_JSON_EACH_MEMBER (knob, value, fb_json_get_object (candidate, "knobs")) {
    g_autofree char *name = fb_frontend_knob (knob);
    fb_code_add (knobs, "%s%s%s%" G_GINT64_FORMAT "%s", language->knob[0], name, language->knob[1],
                 fb_json_as_int (value, 0), language->knob[2]);
  }
  fb_code_call (out, 4, head, knobs, tail);
}

static const char *
argument_name (const FbFrontendNode *node, FbNamesKind language, guint slot)
{
  const FbFrontendPort *port = node->kind->inputs ? &node->kind->inputs[slot] : NULL;

  return !port ? NULL : language == FB_NAMES_CPP ? port->setter : port->keyword;
}

char *
fb_frontend_take_argument (const FbFrontendNode *node, const char *const *variables,
                           FbNamesKind language, guint *slot, guint *count)
{
  const char *name = argument_name (node, language, *slot);
  g_autoptr (GPtrArray) items = fb_code_list ();

  do {
    const FbFrontendTensor *input = node->inputs->pdata[(*slot)++];

    if (input)
      fb_code_add (items, "%s", variables[input->uid]);
  } while (name && *slot < node->inputs->len
           && g_strcmp0 (name, argument_name (node, language, *slot)) == 0);
  *count = items->len;
  return items->len ? fb_code_join (items) : NULL;
}

static gboolean
is_handed (const FbFrontendGraph *graph, const FbFrontendTensor *tensor)
{
  FB_EACH (FbFrontendNode, node, graph->nodes)
    if (node->handed == tensor
        || (tensor->is_scratch && g_ptr_array_find (node->inputs, tensor, NULL)))
      return TRUE;
  return FALSE;
}

void
fb_frontend_write_steps (GString *out, const FbFrontendLanguage *language, const FbExporter *self,
                         const FbGroup *group, const FbFrontendGraph *graph)
{
  g_autoptr (FbNames) names = fb_names_new (language->names);
  g_autofree const char **variables = g_new0 (const char *, graph->tensors->len + 1);
  JsonObject *candidate = self->request->candidate;

  FB_EACH (FbFrontendTensor, tensor, graph->tensors) {
    variables[tensor->uid] = fb_names_claim (names, tensor->name);
    if (tensor->input || tensor->value || is_handed (graph, tensor))
      language->write_source (out, tensor, variables[tensor->uid]);
  }
  g_string_append_c (out, '\n');
  FB_EACH (FbFrontendNode, node, graph->nodes)
    language->write_node (out, node, variables);

  g_string_append_c (out, '\n');
  write_call (out, language, "validate()");
  write_call (out, language, language->build);
  if (candidate)
    write_engine (out, language, candidate);
  else
    write_call (out, language, language->heuristics);
  if (!candidate && fb_frontend_forbids_tf32 (group))
    g_string_append_printf (out, "    %s\n", language->without_tensor_cores);
  write_call (out, language, "check_support()");
  write_call (out, language, "build_plans()");
}
