#include "tests.h"

#include "draw/layout.h"
#include "draw/notation.h"
#include "draw/paint.h"
#include "graph/edit.h"
#include "support.h"

static FbScene *
lay_out (FbGraph *graph)
{
  FbScene *scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);

  fb_layout (scene, scene->figures, (FbPoint){ 0, 0 });
  return scene;
}

static FbFigure *
figure_of (FbScene *scene, const char *id)
{
  return fb_scene_lookup (scene, fb_graph_find (scene->graph, id));
}

static void
assert_apart (FbScene *scene)
{
  FB_EACH (FbFigure, a, scene->figures)
    FB_EACH (FbFigure, b, scene->figures)
      g_assert_true (a == b || !fb_rect_overlaps (a->rect, b->rect));
}

/* Written in the order that would cross every wire. */
static void
test_untangles (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'id': 'd', 'op': 'input'}, {'id': 'c', 'op': 'input'}, {'id': 'b', 'op': 'input'},"
    "{'id': 'a', 'op': 'input'}, {'id': 'late', 'op': 'input'},"
    "{'id': 'cd', 'op': 'add', 'inputs': {'b': 'd', 'a': 'c'}},"
    "{'id': 'ab', 'op': 'add', 'inputs': {'b': 'b', 'a': 'a'}},"
    "{'id': 'all', 'op': 'add', 'inputs': {'b': 'cd', 'a': 'ab'}},"
    "{'id': 'end', 'op': 'add', 'inputs': {'a': 'all', 'b': 'late'}}");
  g_autoptr (FbScene) scene = lay_out (graph);
  static const char *const above[][2] = {
    { "a", "b" }, { "b", "c" }, { "c", "d" }, { "ab", "cd" }, { "all", "late" }
  };

  for (guint i = 0; i < G_N_ELEMENTS (above); i++) {
    g_assert_cmpfloat (figure_of (scene, above[i][0])->rect.x, ==,
                       figure_of (scene, above[i][1])->rect.x);
    g_assert_cmpfloat (figure_of (scene, above[i][0])->rect.y, <,
                       figure_of (scene, above[i][1])->rect.y);
  }
  g_assert_cmpfloat (figure_of (scene, "all")->rect.y, ==, figure_of (scene, "end")->rect.y);
}

static void
test_cycle (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph ("{'id': 'a', 'op': 'exp', 'inputs': {'x': 'b'}},"
                                             "{'id': 'b', 'op': 'exp', 'inputs': {'x': 'a'}},"
                                             "{'id': 'c', 'op': 'exp', 'inputs': {'x': 'c'}}");
  g_autoptr (FbScene) scene = lay_out (graph);

  assert_apart (scene);
}

static void
test_long_chain (void)
{
  g_autoptr (GString) text = g_string_new ("{'id': 'n0', 'op': 'input', 'attrs': {'shape': [2]}}");
  g_autoptr (FbGraph) graph = NULL;
  g_autoptr (FbScene) scene = NULL;
  FbRect bounds;

  for (int i = 1; i < 20000; i++)
    g_string_append_printf (text, ",{'id': 'n%d', 'op': 'exp', 'inputs': {'x': 'n%d'}}", i, i - 1);
  graph = fb_test_graph ("%s", text->str);
  scene = lay_out (graph);
  bounds = fb_scene_bounds (scene);
  g_assert_cmpfloat (bounds.width, <, 4 * bounds.height);
  g_assert_cmpfloat (bounds.height, <, bounds.width);
}

/* A search for a track among so many wires would take minutes, and find none. */
static void
test_wide_concat (void)
{
  g_autoptr (GString) inputs = g_string_new (NULL);
  g_autoptr (GString) wires = g_string_new (NULL);

  for (int i = 0; i < 300; i++) {
    g_string_append_printf (inputs, "{'id': 'n%d', 'op': 'input', 'attrs': {'shape': [2]}},", i);
    g_string_append_printf (wires, "%s'x%d': 'n%d'", i ? "," : "", i, i);
  }
  g_autoptr (FbGraph) graph =
    fb_test_graph ("%s {'id': 'all', 'op': 'concat', 'inputs': {%s}}", inputs->str, wires->str);
  g_autoptr (FbScene) scene = lay_out (graph);
  const FbNode *all = fb_graph_find (graph, "all");

  g_assert_cmpint (all->n_wires, ==, 300);
  for (int i = 0; i < 300; i++)
    g_assert_cmpuint (fb_scene_get_path (scene, fb_scene_lookup_link (scene, &all->wires[i]))->len,
                      ==, 1);
}

static void
update (FbGraph *graph, const FbChange *change, FbScene *scene)
{
  fb_scene_update (scene, change);
}

static void
test_scene_follows_edits (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [2]}, 'position': [0, 0]},"
                   "{'id': 'e', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [300, 0]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);
  FbNode *x = fb_graph_find (graph, "x");

  g_signal_connect (graph, "changed", G_CALLBACK (update), scene);
  g_assert_cmpint (fb_scene_hit (scene, (FbPoint){ 200, 48 }, 1).kind, ==, FB_HIT_WIRE);
  g_assert_cmpint (fb_scene_hit (scene, (FbPoint){ 302, 48 }, 1).kind, ==, FB_HIT_INPUT);
  fb_graph_remove (graph, &x, 1, FALSE);
  g_assert_cmpint (fb_scene_hit (scene, (FbPoint){ 200, 48 }, 1).kind, ==, FB_HIT_NOTHING);
  fb_graph_undo (graph);
  fb_graph_move (graph, x, 0, 200);
  g_assert_true (fb_scene_hit (scene, (FbPoint){ 40, 210 }, 1).figure->node == x);
  g_assert_cmpfloat (fb_link_curve (&g_array_index (fb_scene_get_links (scene), FbLink, 0)).from.y,
                     ==, 248);
}

/* Wires and nodes far outside the image must neither be written nor take long. */
static void
test_overview_clips (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [2]}, 'position': [-1e8, -43]},"
                   "{'id': 'e', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [1e8, -43]},"
                   "{'id': 'f', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [1e8, 1e8]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);
  const FbTheme *theme = fb_theme_get (FALSE);
  cairo_surface_t *image = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, 10, 10);
  const guint32 *pixels = (guint32 *)cairo_image_surface_get_data (image);

  fb_paint_overview (scene, theme, &(FbView){ { 0, 0 }, 1, 10, 10, 1 }, image);
  for (int y = 0; y < 10; y++)
    g_assert_cmphex (pixels[y * 10 + 3] & 0xffffff, ==,
                     y == 4 || y == 5 ? fb_theme_type_color (theme, &(FbType){ FB_F32 })
                                      : theme->card);
  cairo_surface_destroy (image);
}

static void
test_notation (void)
{
  static const struct {
    FbAttrKind kind;
    const char *typed, *json, *shown;
  } cases[] = {
    { FB_ATTR_WHOLES, "M, 4*K", "['M', '4*K']", "[M, 4*K]" },
    { FB_ATTR_WHOLES, " [2,3,] ", "[2, 3]", "[2, 3]" },
    { FB_ATTR_WHOLES, "(2, (M+1)/2)", "[2, '(M+1)/2']", "[2, (M+1)/2]" },
    { FB_ATTR_WHOLES, "(8,)", "[8]", "[8]" },
    { FB_ATTR_WHOLES, "(M+1)*(K+1)", "'(M+1)*(K+1)'", "(M+1)*(K+1)" },
    { FB_ATTR_WHOLES, "[\"M\", 2]", "['M', 2]", "[M, 2]" },
    { FB_ATTR_WHOLES, "[2, 3", "'[2, 3'", "[2, 3" },
    { FB_ATTR_FRACTIONS, "1/2", "'1/2'", "1/2" },
    { FB_ATTR_REAL, ".5", "0.5", "0.5" },
    { FB_ATTR_REAL, "-inf", "'-inf'", "-inf" },
    { FB_ATTR_REAL, "1,5", "'1,5'", "1,5" },
    { FB_ATTR_VALUES, "[[1, 2.0], [True, 4]]", "[[1, 2.0], [true, 4]]", "[[1, 2.0], [true, 4]]" },
    { FB_ATTR_SLICES, "[:, 1:N/2, ::2]", "[null, [1, 'N/2'], [null, null, 2]]", ":, 1:N/2, ::2" },
    { FB_ATTR_SLICES, "[None, [0, -1]]", "[null, [0, -1]]", ":, 0:-1" },
    { FB_ATTR_PATH, "12", "'12'", "12" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (JsonNode) value = fb_notation_parse (cases[i].kind, cases[i].typed);
    g_autofree char *json = fb_json_format (value, FB_JSON_LINE);
    g_autofree char *shown = fb_notation_format (cases[i].kind, value);

    g_assert_cmpstr (g_strdelimit (json, "\"", '\''), ==, cases[i].json);
    g_assert_cmpstr (shown, ==, cases[i].shown);
  }
  g_assert_null (fb_notation_parse (FB_ATTR_WHOLES, "  "));
}

const char *__lsan_default_suppressions (void);

/* Fontconfig refers to what it keeps by offsets, which LeakSanitizer cannot follow. */
const char *
__lsan_default_suppressions (void)
{
  return "leak:libfontconfig";
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  add_clutter_tests ();
  add_reading_tests ();
  g_test_add_func ("/layout/untangles", test_untangles);
  g_test_add_func ("/layout/cycle", test_cycle);
  g_test_add_func ("/layout/long-chain", test_long_chain);
  g_test_add_func ("/scene/wide-concat", test_wide_concat);
  g_test_add_func ("/scene/follows-edits", test_scene_follows_edits);
  g_test_add_func ("/scene/overview-clips", test_overview_clips);
  g_test_add_func ("/notation/round-trip", test_notation);
  return g_test_run ();
}
