#include "editor-tests.h"

#include "tensor/file.h"

FbWindow *
open_at_full_size (const char *nodes)
{
  FbWindow *window = fb_ui_open ("%s", nodes);
  FbCanvas *canvas = fb_ui_canvas (window);
  const FbView *view = fb_canvas_get_view (canvas);

  fb_canvas_set_view (canvas, (FbPoint){ view->width / 2.0 - 60, view->height / 2.0 - 80 }, 1);
  fb_ui_settle ();
  return window;
}

FbSpot
shifted (FbSpot spot, int dx, int dy)
{
  return (FbSpot){ spot.window, spot.x + dx, spot.y + dy };
}

void
choose (const char *key, const char *text)
{
  fb_ui_keys (key);
  fb_ui_type (text);
  fb_ui_keys ("Return");
}

void
assert_wires (FbWindow *window, const char *expected)
{
  g_autoptr (FbGraph) graph = fb_ui_save (window);
  g_autoptr (GString) wires = g_string_new (NULL);

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    for (int i = 0; i < node->n_wires; i++)
      g_string_append_printf (wires, "%s%s>%s.%s", wires->len ? " " : "", node->wires[i].source,
                              node->id, node->wires[i].port);
  g_assert_cmpstr (wires->str, ==, expected);
}

void
assert_saved (FbWindow *window, const char *id, const char *key, const char *expected)
{
  g_autoptr (FbGraph) graph = fb_ui_save (window);
  const FbNode *node = id ? fb_graph_find (graph, id) : NULL;
  JsonNode *value = fb_json_get (node ? node->record
                                 : id ? NULL
                                      : fb_graph_get_header (graph),
                                 key);
  g_autofree char *text = value ? fb_json_format (value, FB_JSON_LINE) : g_strdup ("");

  g_assert_cmpstr (g_strdelimit (text, "\"", '\''), ==, expected);
}

void
assert_selection (FbWindow *window, const char *expected)
{
  g_auto (GStrv) ids = fb_document_dup_selection (fb_window_get_document (window));
  g_autofree char *text = g_strjoinv (" ", ids);

  g_assert_cmpstr (text, ==, expected);
}

char *
write_tensor (const char *name, const char *const *keys)
{
  FbType type = FB_TYPE (FB_F32, 3, 5);
  g_autoptr (FbTensor) tensor = fb_fill_make (&(FbFill){ FB_FILL_NORMAL }, &type, NULL);
  const FbTensor *tensors[] = { tensor, tensor };
  char *path = fb_ui_path (name);

  g_assert_true (fb_tensor_file_save (path, keys, tensors, keys ? 2 : 1, NULL));
  return path;
}

GStrv
list_drafts (void)
{
  g_autofree char *folder = g_build_filename (g_get_user_state_dir (), "fuseboard", "drafts", NULL);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();

  for (const char *name; dir && (name = g_dir_read_name (dir));) {
    g_autofree char *path = g_build_filename (folder, name, NULL);

    if (g_str_has_suffix (name, ".fuse.json"))
      g_strv_builder_add (paths, path);
  }
  return g_strv_builder_end (paths);
}

guint
count_drafts (void)
{
  g_auto (GStrv) paths = list_drafts ();

  return g_strv_length (paths);
}

int
main (int argc, char **argv)
{
  fb_ui_init (&argc, &argv);
  add_pointer_tests ();
  add_canvas_tests ();
  add_keyboard_tests ();
  add_editing_tests ();
  add_block_tests ();
  add_random_command_tests ();
  add_inspector_tests ();
  add_document_tests ();
  add_background_tests ();
  add_interop_tests ();
  return fb_ui_run ();
}
