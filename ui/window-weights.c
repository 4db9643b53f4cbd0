/* Load Weights, which fills the inputs from a checkpoint by their flat names, and Quantise. */
#include "chooser.h"
#include "draw/insert.h"
#include "graph/checkpoint-schemes.h"
#include "graph/override.h"
#include "quantize/dialog.h"
#include "window-private.h"

/* The graph's own notes since the first @skipped: what loading found left over. */
static char *
list_leftovers (FbGraph *graph, guint skipped, guint *count)
{
  g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (graph);
  GString *text = g_string_new (NULL);

  *count = 0;
  FB_EACH (FbDiagnostic, diagnostic, diagnostics)
    if (!diagnostic->node && diagnostic->severity == FB_SEVERITY_NOTE && ++*count > skipped)
      g_string_append_printf (text, "%s%s", text->len ? "\n\n" : "", diagnostic->message);
  return g_string_free (text, FALSE);
}

static void
on_chosen (gpointer data, const char *path)
{
  FbWindow *self = data;
  FbGraph *graph = fb_document_get_graph (self->document);
  g_autofree char *name = g_filename_display_basename (path), *leftovers = NULL;
  g_autoptr (GError) error = NULL;
  guint before, after;

  g_free (list_leftovers (graph, 0, &before));
  if (!fb_graph_override_inputs (graph, (const char *[]){ path, NULL }, &error)) {
    fb_window_show_error (self, "No Weights Were Loaded", error->message);
    return;
  }
  fb_graph_begin (graph, "Load Inputs", FB_LOADING_STEP);
  fb_layout_insert (graph);
  fb_graph_end (graph);
  leftovers = list_leftovers (graph, before, &after);
  if (after > before)
    fb_window_show_error (self, "Some Names Did Not Match", leftovers);
  else
    fb_document_notice (self->document, "Loaded %s: every name matched", name);
}

static void
on_load_weights (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  static const char *const patterns[] = { "*.safetensors", "*.safetensors.index.json", "*.npz",
                                          NULL };

  if (FB_WINDOW (data)->document)
    fb_choose_file ((FbFileQuestion){ "Load Weights", NULL, "Checkpoints", patterns }, on_chosen,
                    data);
}

static void
on_quantize (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbWindow *self = data;

  if (!self->document)
    return;
  if (fb_graph_has_errors (fb_document_get_graph (self->document)))
    fb_document_notice (self->document, "Fix the graph's errors before quantising it");
  else
    fb_quantize_dialog_show (self->runner, GTK_WINDOW (self));
}

void
fb_window_init_weights (FbWindow *self)
{
  static const GActionEntry entries[] = {
    { "load-weights", on_load_weights },
    { "quantize", on_quantize },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
}
