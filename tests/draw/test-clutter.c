/* Nothing on the canvas lies over anything else. With FUSEBOARD_TEST_PICTURES=FOLDER each drawing
 * is also written there. */
#include "tests.h"

#include "clutter.h"
#include "draw/caption.h"
#include "draw/layout.h"
#include "generate.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "plan/plan.h"
#include "support.h"

#define RANDOM_GRAPHS 200
#define TANGLES 25
#define MOVES 12

typedef enum { UNRUN, BY_NODE, BY_CUDNN, WIDEST, N_RUNS } Run;

static void
add_outline (FbPainter *painter, GPtrArray *ids, gboolean cut)
{
  FbOutline *outline = g_new (FbOutline, 1);

  *outline = (FbOutline){ g_ptr_array_new (), g_strdup ("cuDNN · 196 µs · 89% of peak"),
                          g_strdup ("cudnn"), cut };
  FB_EACH (char, id, ids)
    g_ptr_array_add (outline->figures,
                     fb_scene_lookup (painter->scene, fb_graph_find (painter->scene->graph, id)));
  g_ptr_array_insert (painter->outlines, 0, outline);
}

/* The planner's groups for a GPU, or one for each node as on the CPU. */
static void
add_outlines (FbPainter *painter, Run run)
{
  FbGraph *graph = painter->scene->graph;
  g_autoptr (FbProgram) program = run >= BY_CUDNN ? fb_graph_expand (graph, NULL) : NULL;
  g_autoptr (FbPlan) plan = NULL;

  FB_EACH (FbNode, node, fb_graph_get_order (graph))
    if (run == BY_NODE && node->op->inputs[0].name && node->op->outputs[0].name) {
      g_autoptr (GPtrArray) ids = g_ptr_array_new ();

      g_ptr_array_add (ids, (char *)node->id);
      add_outline (painter, ids, TRUE);
    }
  if (!program)
    return;
  plan =
    fb_plan_new_full (program, run == WIDEST ? FB_GROUPING_WIDEST : FB_GROUPING_CUDNN, NULL, NULL);
  FB_EACH (FbGroup, group, plan->groups) {
    g_autoptr (GPtrArray) ids = fb_group_nodes (group);

    /* Nodes inside blocks have no figure here. */
    for (guint i = ids->len; i > 0; i--)
      if (!fb_graph_find (graph, ids->pdata[i - 1]))
        g_ptr_array_remove_index (ids, i - 1);
    if (ids->len)
      add_outline (painter, ids, group->cut != NULL);
  }
}

static void
draw_whole (FbPainter *painter, const char *name, Run run)
{
  const char *folder = g_getenv ("FUSEBOARD_TEST_PICTURES");
  g_autoptr (GPtrArray) links = fb_scene_list_links (painter->scene, FB_RECT_EVERYWHERE);
  g_autofree char *path = folder ? g_strdup_printf ("%s/%s-%d.png", folder, name, run) : NULL;
  FbPen *pen = painter->pen;
  cairo_surface_t *image;
  FbRect bounds;

  FB_EACH (FbFigure, figure, painter->scene->figures)
    fb_scene_trim_label (painter->scene, figure);
  g_assert_true (fb_scene_route (painter->scene, links, G_MAXINT64));
  bounds = path ? fb_rect_grow (fb_scene_bounds (painter->scene), 50) : (FbRect){ 0, 0, 1, 1 };
  image = cairo_image_surface_create (CAIRO_FORMAT_RGB24, MIN (bounds.width, 30000), bounds.height);
  pen->cr = cairo_create (image);
  cairo_translate (pen->cr, -bounds.x, -bounds.y);
  if (path) {
    fb_pen_fill (pen, bounds, 0, pen->theme->canvas, 1);
    FB_EACH (FbOutline, outline, painter->outlines)
      fb_outline_draw_shape (outline, painter->scene, pen);
    FB_EACH (FbLink, link, links)
      fb_path_draw (link->path, pen, fb_link_color (link, pen->theme), 1, 2);
    FB_EACH (FbFigure, figure, painter->scene->figures)
      fb_figure_draw (figure, pen, FB_DETAIL_FULL);
  }
  fb_captions_draw (painter->outlines, painter->scene, links, pen);
  if (path)
    cairo_surface_write_to_png (image, path);
  g_clear_pointer (&pen->cr, cairo_destroy);
  cairo_surface_destroy (image);
}

static char *
find_clutter (FbScene *scene, const char *name, Run run)
{
  g_autoptr (FbPen) pen = fb_pen_new (fb_theme_get (FALSE), "Sans");
  g_autoptr (GPtrArray) outlines = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_outline_free);
  FbPainter painter = { scene, pen, outlines };

  add_outlines (&painter, run);
  draw_whole (&painter, name, run);
  return list_clutter (&painter);
}

/* Takes @faults. All are told before the test fails. */
static void
assert_none (char *faults, const char *name, Run run)
{
  if (*faults) {
    g_test_message ("%s, run %d:\n%s", name, run, faults);
    g_test_fail ();
  }
  g_free (faults);
}

static void
assert_clear (FbScene *scene, const char *name, Run run)
{
  assert_none (find_clutter (scene, name, run), name, run);
}

/* As a picture has it, and as the canvas has it after each kind of run. */
static void
check_graph (FbGraph *graph, const char *name)
{
  for (Run run = UNRUN; run < N_RUNS; run++) {
    g_autoptr (FbScene) scene = fb_scene_new (graph, run == UNRUN ? 0 : FB_FIGURE_THUMBNAILS);

    fb_layout_unplaced (scene);
    assert_clear (scene, name, run);
    assert_none (list_merged_wires (scene), name, run);
    /* A wire leads to the right, or down to the next band. */
    for (FB_IN (FbLink, link, scene->links))
      g_assert_true (link->from->rect.x < link->to->rect.x
                     || link->from->rect.y + link->from->rect.height < link->to->rect.y);
  }
}

static void
test_folder (gconstpointer relative)
{
  g_autofree char *folder = fb_test_source (relative);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const char *name;
  int count = 0;

  while ((name = g_dir_read_name (dir)))
    if (g_str_has_suffix (name, ".json")) {
      g_autofree char *path = g_build_filename (folder, name, NULL);
      g_autoptr (FbGraph) graph = fb_graph_load (path, NULL);

      check_graph (graph, name);
      count++;
    }
  g_assert_cmpint (count, >=, 14);
}

static FbGraph *
make_random (guint number)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (number);
  g_autoptr (JsonNode) file = json_node_new (JSON_NODE_OBJECT);
  g_autofree char *text = NULL;

  json_node_take_object (file, fb_random_graph (rand, number));
  text = fb_json_format (file, FB_JSON_LINE);
  return fb_test_graph ("%s", text);
}

static void
test_random (void)
{
  for (guint number = 0; number < RANDOM_GRAPHS; number++) {
    g_autoptr (FbGraph) graph = make_random (number);
    g_autofree char *name = g_strdup_printf ("random-%u", number);

    check_graph (graph, name);
  }
}

/* Each node reads one of the last few, and now and then any earlier one. */
static FbGraph *
make_tangle (GRand *rand, int count)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (int i = 0; i < count; i++) {
    int near = i ? g_rand_int_range (rand, MAX (i - 3, 0), i) : 0;
    int far = i ? g_rand_int_range (rand, 0, i) : 0;

    g_string_append_printf (text, "%s{'id': 'n%d', ", i ? "," : "", i);
    switch (i ? g_rand_int_range (rand, 0, 8) : 0) {
    case 0:
      g_string_append (text, "'op': 'input', 'attrs': {'shape': [64, 64]}}");
      break;
    case 1:
    case 2:
      g_string_append_printf (text, "'op': '%s', 'inputs': {'a': 'n%d', 'b': 'n%d'}}",
                              i % 2 ? "add" : "matmul", near, far);
      break;
    default:
      g_string_append_printf (text, "'op': '%s', 'inputs': {'x': 'n%d'}}",
                              i % 4 ? "relu" : "softmax", near);
    }
  }
  return fb_test_graph ("%s", text->str);
}

static void
test_tangles (void)
{
  for (int seed = 0; seed < TANGLES; seed++) {
    g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
    g_autoptr (FbGraph) graph = make_tangle (rand, 20 + 4 * seed);
    g_autofree char *name = g_strdup_printf ("tangle-%d", seed);

    check_graph (graph, name);
  }
}

/* So long that the layout wraps it into bands, with a wire from each back to the next. */
static void
test_bands (void)
{
  g_autoptr (GString) text =
    g_string_new ("{'id': 'n0', 'op': 'input', 'attrs': {'shape': [2, 2]}}");
  g_autoptr (FbGraph) graph = NULL;
  g_autoptr (FbScene) scene = NULL;

  for (int i = 1; i <= 600; i++)
    if (i % 4)
      g_string_append_printf (text, ",{'id': 'n%d', 'op': 'exp', 'inputs': {'x': 'n%d'}}", i,
                              i - 1);
    else
      g_string_append_printf (
        text, ",{'id': 'n%d', 'op': 'add', 'inputs': {'a': 'n%d', 'b': 'n%d'}}", i, i - 1, i - 4);
  graph = fb_test_graph ("%s", text->str);
  scene = fb_scene_new (graph, 0);
  fb_layout_unplaced (scene);
  g_assert_cmpfloat (fb_scene_bounds (scene).height, >, 1000);
  assert_clear (scene, "bands", BY_NODE);
}

static FbRect
room_of (const FbFigure *figure)
{
  return fb_rect_grow (fb_rect_union (fb_figure_ink (figure), fb_figure_caption_room (figure)), 24);
}

/* Anywhere that it touches no other node: onto wires, and behind the nodes that it feeds. */
static void
move_one (FbScene *scene, GRand *rand, FbRect area)
{
  FbFigure *figure = scene->figures->pdata[g_rand_int_range (rand, 0, scene->figures->len)];
  gboolean taken = TRUE;

  while (taken) {
    fb_scene_move (scene, figure, g_rand_int_range (rand, area.x, area.x + area.width),
                   g_rand_int_range (rand, area.y, area.y + area.height));
    taken = FALSE;
    FB_EACH (FbFigure, other, scene->figures)
      taken |= other != figure && fb_rect_overlaps (room_of (figure), room_of (other));
  }
}

static void
test_moved (void)
{
  for (int seed = 0; seed < TANGLES; seed++) {
    g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
    g_autoptr (FbGraph) graph = seed % 2 ? make_tangle (rand, 20) : make_random (seed);
    g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);
    FbRect area;

    fb_layout_unplaced (scene);
    area = fb_rect_grow (fb_scene_bounds (scene), 300);
    for (int i = 0; i < MOVES; i++) {
      g_autofree char *name = g_strdup_printf ("moved-%d-%d", seed, i);

      move_one (scene, rand, area);
      assert_clear (scene, name, BY_NODE);
    }
  }
}

#define ENDS                                                                                       \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2]}, 'position': [0, 0]},"                       \
  "{'id': 'e', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [600, 0]}"

static void
update (FbGraph *graph, const FbChange *change, FbScene *scene)
{
  fb_scene_update (scene, change);
}

static void
test_round_a_note (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (ENDS);
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);

  g_signal_connect (graph, "changed", G_CALLBACK (update), scene);
  assert_clear (scene, "no-note", UNRUN);
  fb_graph_set_box (graph, FB_BOX_NOTE, 0, &(FbBox){ "In the way", 250, 20, 200, 80 });
  assert_clear (scene, "note", UNRUN);
  g_assert_cmpint (fb_scene_hit (scene, (FbPoint){ 350, 15 }, 1).kind, ==, FB_HIT_WIRE);
}

/* As when a dimension grows after the layout. */
static void
test_long_label (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4096, 4096, 4096]}, 'position': [0, 0]},"
    "{'id': 'e', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [210, 0]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);

  assert_clear (scene, "long-label", UNRUN);
  g_assert_cmpfloat (fb_figure_labels_rect (scene->figures->pdata[0]).width, >, 20);
}

/* More groups in one node than there is room to name. */
static void
test_many_captions (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (ENDS ", {'id': 'above', 'op': 'exp', 'position': [600, -120]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);
  g_autoptr (FbPen) pen = fb_pen_new (fb_theme_get (FALSE), "Sans");
  g_autoptr (GPtrArray) outlines = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_outline_free);
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();
  FbPainter painter = { scene, pen, outlines };
  FbOutline *selected;
  int shown = 0;

  g_ptr_array_add (ids, "e");
  for (int i = 0; i < 9; i++)
    add_outline (&painter, ids, FALSE);
  selected = outlines->pdata[8];
  selected->selected = TRUE;
  draw_whole (&painter, "many-captions", BY_CUDNN);
  assert_none (list_clutter (&painter), "many-captions", BY_CUDNN);
  FB_EACH (FbOutline, outline, outlines)
    shown += outline->caption_rect.width > 0;
  /* Two fit between the nodes, and four hang below. */
  g_assert_cmpint (shown, ==, 6);
  g_assert_cmpfloat (selected->caption_rect.width, >, 0);
}

/* A node on top of a port leaves no way. The wire is still drawn, and the judge sees it. */
static void
test_no_way (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (ENDS ", {'id': 'lid', 'op': 'exp', 'position': [560, 10]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);
  g_autofree char *faults = find_clutter (scene, "no-way", BY_NODE);

  fb_assert_contains (faults, "the wire into e:x crosses the node of lid");
  fb_assert_contains (faults, "the node of e overlaps the node of lid");
  fb_assert_contains (faults, "the outline of e cuts the node of lid");
}

/* A cycle, a loop, an unknown op, and wires to ports and from nodes that there are not. */
static void
test_broken_graph (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph ("{'id': 'a', 'op': 'exp', 'inputs': {'x': 'b'}}, {'id': 'b', 'op': 'exp', "
                   "'inputs': {'x': 'a'}},"
                   "{'id': 'c', 'op': 'exp', 'inputs': {'x': 'c'}},"
                   "{'id': 'd', 'op': 'nope', 'inputs': {'q': 'a:zz'}}, {'id': 'e', 'op': 'exp', "
                   "'inputs': {'x': 'd'}},"
                   "{'id': 'f', 'op': 'exp', 'inputs': {'x': 'gone', 'k': 'a'}}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);

  fb_layout_unplaced (scene);
  assert_clear (scene, "broken", UNRUN);
}

void
add_clutter_tests (void)
{
  g_test_add_data_func ("/clutter/examples", "data/examples", test_folder);
  g_test_add_data_func ("/clutter/benchmark-cases", "tests/bench/cases", test_folder);
  g_test_add_func ("/clutter/random", test_random);
  g_test_add_func ("/clutter/tangles", test_tangles);
  g_test_add_func ("/clutter/bands", test_bands);
  g_test_add_func ("/clutter/moved", test_moved);
  g_test_add_func ("/clutter/round-a-note", test_round_a_note);
  g_test_add_func ("/clutter/long-label", test_long_label);
  g_test_add_func ("/clutter/broken-graph", test_broken_graph);
  g_test_add_func ("/clutter/many-captions", test_many_captions);
  g_test_add_func ("/clutter/no-way", test_no_way);
}
