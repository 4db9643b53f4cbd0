/* What the canvas's files share. Points are the graph's unless they are called pixels. */
#pragma once

#include "canvas/canvas.h"

#define FB_SNAP 20.0

typedef enum {
  FB_DRAG_NONE,
  FB_DRAG_PRESSED, /* not yet moved far enough to tell from a click */
  FB_DRAG_PAN,
  FB_DRAG_SELECT,
  FB_DRAG_MOVE,
  FB_DRAG_RESIZE,
  FB_DRAG_WIRE,
} FbDragKind;

typedef struct {
  FbDragKind kind;
  FbHit hit; /* what was pressed */
  FbPoint start, start_pixel;
  GdkModifierType modifiers;
  GPtrArray *figures;   /* those that move, or that were selected before a box was drawn */
  FbRect box;           /* the frame or note, before the drag */
  const FbWire *splice; /* that the moving node would be dropped into */
  gboolean edited;      /* an undo step is open, which cancelling takes back */
  guint tick;
} FbDrag;

/* One end of a wire. A NULL node is none. */
typedef struct {
  FbNode *node;
  int slot;
  gboolean is_output;
} FbEnd;

typedef struct {
  FbEnd fixed, target;
  GHashTable *cyclic; /* the nodes that the loose end may not reach */
  GHashTable *fits;   /* by node: a bit for each port that suits, over a 1 */
  FbFigure *unfolded;
} FbWiring;

struct _FbCanvas {
  GtkWidget parent_instance;
  FbDocument *document;
  FbRunner *runner;
  FbPicker *picker;
  GSimpleActionGroup *actions;
  GtkWidget *menu;

  FbPainter painter;
  FbView view;
  guint revision;
  gboolean keep_fitted; /* until the user moves the view or edits */
  GHashTable *views;    /* the FbView that each graph was left with */
  guint unfolding;      /* the idle that draws the unfolded instances again */
  gboolean outlines_outdated;
  gconstpointer outlined; /* the runner's groups at its last change; only ever compared */
  guint repaint;

  FbPoint pixel; /* of the pointer */
  gboolean has_pointer, space_held, editing;
  double pinch_zoom; /* as the pinch began */
  FbPoint pinched;
  FbHit hover;
  FbDrag drag;
  FbWiring wiring;

  /* For the picker's choice: where a new node goes, and what it is wired to. */
  FbPoint place;
  FbEnd pending;
  gboolean pending_dropped;
  char *query;        /* as last typed */
  GPtrArray *library; /* as it was when the picker opened */
};

static inline FbGraph *
fb_canvas_graph (FbCanvas *self)
{
  return self->painter.scene->graph;
}

static inline FbPoint
fb_canvas_pointer (FbCanvas *self)
{
  return fb_view_to_graph (&self->view, self->pixel);
}

/* navigate.c */
void fb_canvas_init_navigation (FbCanvas *self);
void fb_canvas_pan (FbCanvas *self, double dx_pixels, double dy_pixels);
void fb_canvas_fit (FbCanvas *self, FbRect rect);
void fb_canvas_fit_all (FbCanvas *self);
/* The first view: all of the graph, or the start of one that is too long to read as a whole. */
void fb_canvas_show_start (FbCanvas *self);
/* Pans no further than it takes to show @node, and zooms in if it could not be read. */
void fb_canvas_show_node (FbCanvas *self, FbNode *node);
/* The pointer if it is over the canvas, and else the middle of the view. */
FbPoint fb_canvas_spot (FbCanvas *self);

/* pointer.c */
void fb_canvas_init_pointer (FbCanvas *self);
/* The fix whose button lies under the pointer, or NULL. */
JsonObject *fb_canvas_hot_fix (FbCanvas *self);
/* The same for the caption or the cut mark of a group. */
FbOutline *fb_canvas_hot_outline (FbCanvas *self, gboolean *on_cut);
void fb_canvas_probe (FbCanvas *self, const FbNode *node, int slot);
void fb_canvas_click (FbCanvas *self, FbHit hit, GdkModifierType modifiers);

/* drag.c */
void fb_canvas_init_drag (FbCanvas *self);
/* Forgets the drag. Figures go back to where their nodes are. */
void fb_canvas_drop_drag (FbCanvas *self);
/* The same, and takes back what it has edited. FALSE if there was none. */
gboolean fb_canvas_cancel_drag (FbCanvas *self);

/* wiring.c */
void fb_wiring_begin (FbCanvas *self, FbHit hit);
void fb_wiring_update (FbCanvas *self);
void fb_wiring_finish (FbCanvas *self);
void fb_wiring_clear (FbCanvas *self);
/* Whether the loose end suits that port, an input or an output as the drag calls for. */
gboolean fb_wiring_fits (FbCanvas *self, const FbFigure *figure, int slot);
/* Wires an output and an input, given in either order. A refusal becomes a notice. */
gboolean fb_canvas_connect (FbCanvas *self, FbEnd a, FbEnd b);

/* marks.c: what is drawn over the scene, in the graph's coordinates. */
void fb_canvas_draw_marks (FbCanvas *self);

/* results.c */
void fb_canvas_init_results (FbCanvas *self);
void fb_canvas_update_outlines (FbCanvas *self);

/* add.c */

/* Adds a node with its first port at @at, wired to @end if that has a node. @key and @query are as
 * for fb_catalogue_add. */
void fb_canvas_add (FbCanvas *self, const char *key, const char *query, FbPoint at, FbEnd end,
                    gboolean find_room);
void fb_canvas_pick_op (FbCanvas *self, FbPoint at, FbEnd end, gboolean dropped);
/* For a node that goes into the wire of an input, or into all those of an output. */
void fb_canvas_pick_insert (FbCanvas *self, FbEnd end);
void fb_canvas_pick_replacement (FbCanvas *self);

/* choose.c */

void fb_canvas_open_picker (FbCanvas *self, const FbPickerMode *mode, FbPoint at, FbEnd end);
/* For the input @slot of @node, or with -1 for any of its inputs. */
void fb_canvas_pick_source (FbCanvas *self, FbNode *node, int slot);
/* Asks which wire into @node, if there are several, and then what to insert there. */
void fb_canvas_pick_wire (FbCanvas *self, FbNode *node);
void fb_canvas_pick_node (FbCanvas *self);

/* blocks.c */
void fb_canvas_init_blocks (FbCanvas *self);
void fb_canvas_update_block_commands (FbCanvas *self);
/* After anything that may change how an unfolded definition looks. */
void fb_canvas_refresh_insides (FbCanvas *self);

/* clipboard.c */
void fb_canvas_init_clipboard (FbCanvas *self);
/* Of FbNode: the selection, and what is inlined in it. Free the array. */
GPtrArray *fb_canvas_list_selection (FbCanvas *self);

/* commands.c, view-commands.c */
void fb_canvas_init_commands (FbCanvas *self);
void fb_canvas_init_view_commands (FbCanvas *self);
void fb_canvas_update_commands (FbCanvas *self);
/* @names ends with NULL. */
void fb_canvas_enable (FbCanvas *self, const char *const *names, gboolean enabled);
FbRect fb_canvas_selection_bounds (FbCanvas *self);
void fb_canvas_set_box_rect (FbCanvas *self, FbBoxKind kind, guint index, FbRect rect);

/* drop.c */
void fb_canvas_init_drops (FbCanvas *self);
