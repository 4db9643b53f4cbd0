/* The actions on blocks: making and dissolving them, going in and out, and unfolding in place. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "draw/picture.h"
#include "graph/library.h"
#include "idle.h"

#include <math.h>

#define STEP "block"
/* A larger definition is shrunk to this when it is unfolded. */
#define MAX_INSIDE_WIDTH 1500.0
#define MAX_INSIDE_HEIGHT 700.0

static FbNode *
selected_instance (FbCanvas *self)
{
  FbNode *node = fb_document_get_active (self->document);

  return node && node->block ? node : NULL;
}

/* The selected one, or else the one that has been entered. */
static FbNode *
instance_at_hand (FbCanvas *self)
{
  GArray *trail = fb_document_get_trail (self->document);

  if (selected_instance (self) || !trail->len)
    return selected_instance (self);
  return g_array_index (trail, FbCrumb, trail->len - 1).instance;
}

static void
on_group (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GPtrArray) nodes = fb_canvas_list_selection (self);
  FbRect bounds = fb_canvas_selection_bounds (self);
  g_autoptr (GError) error = NULL;
  FbNode *instance;

  fb_graph_seal (graph);
  fb_graph_begin (graph, "Make Block", STEP);
  instance = fb_graph_group (graph, (FbNode **)nodes->pdata, nodes->len, NULL, &error);
  if (instance && !instance->has_position)
    fb_graph_move (graph, instance, bounds.x, bounds.y);
  fb_graph_end (graph);
  if (!instance) {
    fb_document_notice (self->document, "%s", error->message);
    return;
  }
  fb_graph_begin (graph, NULL, STEP);
  fb_arrange_tidy (instance->block, fb_graph_get_nodes (instance->block));
  fb_graph_end (graph);
  fb_graph_seal (graph);
  fb_document_select_nodes (self->document, &instance, 1);
}

static void
on_ungroup (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbGraph *graph = fb_canvas_graph (self);
  FbFigure *figure = fb_scene_lookup (self->painter.scene, selected_instance (self));
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) nodes = NULL;
  FbRect old;

  fb_scene_set_inside (self->painter.scene, figure, NULL);
  old = (FbRect){ figure->node->x, figure->node->y, figure->rect.width, figure->rect.height };
  fb_graph_seal (graph);
  fb_graph_begin (graph, "Dissolve", STEP);
  nodes = fb_graph_dissolve (graph, figure->node, &error);
  fb_graph_end (graph);
  if (!nodes) {
    fb_document_notice (self->document, "%s", error->message);
    return;
  }
  fb_graph_begin (graph, NULL, STEP);
  fb_arrange_in_place_of (graph, nodes, old);
  fb_graph_end (graph);
  fb_graph_seal (graph);
  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
}

static void
on_leave (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbDocument *document = FB_CANVAS (data)->document;

  fb_document_leave (document, fb_document_get_trail (document)->len - 1);
}

/* As Blender's Tab, it leads out when there is nothing to go into. */
static void
on_enter (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;

  if (selected_instance (self))
    fb_document_enter (self->document, selected_instance (self));
  else
    on_leave (action, parameter, data);
  gtk_widget_grab_focus (data);
}

/* The index in the trail of the innermost repeat, or -1. */
static int
find_repeat (FbCanvas *self)
{
  GArray *trail = fb_document_get_trail (self->document);
  int index = (int)trail->len - 1;

  while (index >= 0 && g_array_index (trail, FbCrumb, index).pass < 0)
    index--;
  return index;
}

static void
on_step_pass (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  int index = find_repeat (self);
  gint64 pass = g_array_index (fb_document_get_trail (self->document), FbCrumb, index).pass;

  fb_document_set_pass (
    self->document, index,
    pass + (g_str_equal (g_action_get_name (G_ACTION (action)), "next-pass") ? 1 : -1));
}

static void
make_unique (FbCanvas *self, FbNode *instance)
{
  g_autoptr (GPtrArray) instances = fb_block_list_instances (instance->block);

  if (instances->len < 2) {
    fb_document_notice (self->document, "No other instance shares “%s”",
                        fb_block_get_name (instance->block));
    return;
  }
  fb_graph_make_unique (instance->graph, instance);
  fb_document_notice (self->document, "%s now has a block of its own, “%s”", instance->id,
                      fb_block_get_name (instance->block));
}

static void
on_make_unique (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  make_unique (data, instance_at_hand (data));
}

static void
on_make_entered_unique (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_document_select_nodes (FB_CANVAS (data)->document, NULL, 0);
  on_make_unique (action, parameter, data);
}

static void
on_add_to_library (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbGraph *block = instance_at_hand (self)->block;
  g_autoptr (GError) error = NULL;

  if (!fb_library_add (block, &error)) {
    fb_document_notice (self->document, "%s", error->message);
    return;
  }
  fb_document_notice (self->document, "“%s” is now in the library, under My blocks",
                      fb_block_get_name (block));
  g_signal_emit_by_name (self, "library-changed");
}

static void
on_remove_unused (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbGraph *graph = fb_canvas_graph (data);
  guint before = fb_graph_get_blocks (graph)->len;

  fb_graph_remove_unused_blocks (graph);
  fb_document_notice (FB_CANVAS (data)->document, "Unused blocks removed: %u",
                      before - fb_graph_get_blocks (graph)->len);
}

/* A picture of the first pass of @instance. */
static cairo_surface_t *
record_inside (FbCanvas *self, const FbNode *instance)
{
  g_autofree char *path = fb_document_path_of (self->document, instance);
  g_autoptr (GString) pass = g_string_new (path);
  g_autoptr (FbPicture) picture = NULL;
  double width, height, scale;
  cairo_surface_t *surface;
  gint64 first, count;
  cairo_t *cr;

  if (fb_node_get_passes (instance, &first, &count))
    g_string_append_printf (pass, "/%" G_GINT64_FORMAT, first);
  fb_graph_show (instance->graph, pass->str);
  picture = fb_picture_new (instance->block);
  fb_picture_get_size (picture, &width, &height);
  scale = fmin (1, fmin (MAX_INSIDE_WIDTH / width, MAX_INSIDE_HEIGHT / height));
  surface = cairo_recording_surface_create (
    CAIRO_CONTENT_COLOR_ALPHA,
    &(cairo_rectangle_t){ 0, 0, ceil (width * scale), ceil (height * scale) });
  cr = cairo_create (surface);
  cairo_scale (cr, scale, scale);
  fb_picture_draw (picture, cr, self->painter.pen->theme->dark);
  cairo_destroy (cr);
  return surface;
}

static void
set_unfolded (FbCanvas *self, FbFigure *figure, gboolean unfolded)
{
  fb_scene_set_inside (self->painter.scene, figure,
                       unfolded && figure->node->block ? record_inside (self, figure->node) : NULL);
  self->revision++;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_unfold (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbFigure *figure = fb_scene_lookup (self->painter.scene, selected_instance (self));

  set_unfolded (self, figure, !figure->inside);
  if (self->keep_fitted)
    fb_canvas_show_start (self);
  if (!fb_rect_encloses (fb_view_area (&self->view), figure->rect))
    fb_canvas_fit (self, figure->rect);
}

static void
redraw_insides (gpointer data)
{
  FbCanvas *self = data;
  g_autoptr (GPtrArray) opened = g_ptr_array_copy (self->painter.scene->opened, NULL, NULL);

  self->unfolding = 0;
  FB_EACH (FbFigure, figure, opened)
    set_unfolded (self, figure, TRUE);
}

void
fb_canvas_refresh_insides (FbCanvas *self)
{
  if (self->painter.scene->opened->len && !self->unfolding)
    self->unfolding = fb_idle_once (redraw_insides, self);
}

void
fb_canvas_update_block_commands (FbCanvas *self)
{
  fb_canvas_enable (self, (const char *[]){ "group", NULL },
                    fb_document_get_selection (self->document)->len > 0);
  fb_canvas_enable (self, (const char *[]){ "ungroup", "unfold", NULL },
                    selected_instance (self) != NULL);
  fb_canvas_enable (self, (const char *[]){ "enter", "make-unique", "add-to-library", NULL },
                    instance_at_hand (self) != NULL);
  fb_canvas_enable (self, (const char *[]){ "leave", "make-entered-unique", NULL },
                    fb_document_get_trail (self->document)->len > 0);
  fb_canvas_enable (self, (const char *[]){ "next-pass", "previous-pass", NULL },
                    find_repeat (self) >= 0);
}

void
fb_canvas_init_blocks (FbCanvas *self)
{
  static const GActionEntry entries[] = {
    { "group", on_group },
    { "ungroup", on_ungroup },
    { "enter", on_enter },
    { "leave", on_leave },
    { "unfold", on_unfold },
    { "next-pass", on_step_pass },
    { "previous-pass", on_step_pass },
    { "make-unique", on_make_unique },
    { "make-entered-unique", on_make_entered_unique },
    { "add-to-library", on_add_to_library },
    { "remove-unused", on_remove_unused },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  g_signal_connect_object (self->document, "changed", G_CALLBACK (fb_canvas_update_block_commands),
                           self, G_CONNECT_SWAPPED);
  g_signal_connect_object (self->document, "navigated",
                           G_CALLBACK (fb_canvas_update_block_commands), self, G_CONNECT_SWAPPED);
}
