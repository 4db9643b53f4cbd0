/* The figures and wires of a graph, kept in step with its edits, and what lies at a point. Wires
 * go round nodes and text wherever there is room. */
#pragma once

#include "draw/curve.h"
#include "draw/figure.h"

typedef struct {
  FbFigure *from, *to;
  const FbWire *wire;
  float from_y, to_y; /* from the tops of the figures */
  GArray *path;       /* NULL until it is routed */
  FbRect bounds;      /* of the path, or of where that is likely to lie */
} FbLink;

typedef struct {
  FbGraph *graph; /* not owned */
  FbFigureFlags flags;
  FbAxisNames *names;
  GPtrArray *figures; /* of FbFigure, from the bottom up, without the inlined ones */
  GHashTable *by_node;
  GPtrArray *opened; /* those that have an inside */
  GArray *links;     /* read it through fb_scene_get_links */
  gboolean links_outdated;

  /* For routing. */
  GArray *places; /* what there is, sorted by left edges; empty when that is outdated */
  double widest_place;
  guint n_moves;    /* since the last search of those */
  GArray *claims;   /* the straight stretches of the paths */
  FbRect disturbed; /* where figures have moved since the paths were last looked over */
} FbScene;

FbScene *fb_scene_new (FbGraph *graph, FbFigureFlags flags);
void fb_scene_free (FbScene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbScene, fb_scene_free)

/* Frees the figures of removed nodes; the others keep their addresses. */
void fb_scene_update (FbScene *scene, const FbChange *change);
void fb_scene_set_unfolded (FbScene *scene, FbFigure *figure, gboolean unfolded);

/* Shows @inside, a recording surface, in the figure of an instance, or with NULL folds that again.
 * Takes it. The other figures give way, and their nodes stay where they are. */
void fb_scene_set_inside (FbScene *scene, FbFigure *figure, cairo_surface_t *inside);
/* Where a node must stand for its figure to be at @point. */
FbPoint fb_scene_unshift (FbScene *scene, FbPoint point);
/* Shortens the types beside it if they would reach into another node. */
void fb_scene_trim_label (FbScene *scene, FbFigure *figure);
/* Moves a figure, and not its node. */
void fb_scene_move (FbScene *scene, FbFigure *figure, double x, double y);

/* NULL for NULL, or for a node that is gone. */
FbFigure *fb_scene_lookup (FbScene *scene, const FbNode *node);
/* Of FbLink; good until the next edit. */
GArray *fb_scene_get_links (FbScene *scene);
/* NULL for NULL, or for a wire from nowhere. */
FbLink *fb_scene_lookup_link (FbScene *scene, const FbWire *wire);
/* Those that may reach into @area, with their text. Free the arrays alone. */
GPtrArray *fb_scene_list_links (FbScene *scene, FbRect area);
GPtrArray *fb_scene_list_figures (FbScene *scene, FbRect area);

/* Routes it if need be. Good until the next edit or move. */
const GArray *fb_scene_get_path (FbScene *scene, FbLink *link);
/* Routes @links, or as many as it can in @budget_us: FALSE if some are left. */
gboolean fb_scene_route (FbScene *scene, GPtrArray *links, gint64 budget_us);
/* What stands in for a path that has not been found. */
FbCurve fb_link_curve (const FbLink *link);
FbColor fb_link_color (const FbLink *link, const FbTheme *theme);
/* Of all figures, frames and notes, and the paths found so far. */
FbRect fb_scene_bounds (FbScene *scene);
FbRect fb_box_rect (FbBox box);

typedef enum {
  FB_HIT_NOTHING,
  FB_HIT_NODE,
  FB_HIT_INPUT,
  FB_HIT_OUTPUT,
  FB_HIT_FOLD,
  FB_HIT_WIRE,       /* @figure and @slot are its target's */
  FB_HIT_BOX,        /* a note, or the title of a frame */
  FB_HIT_BOX_CORNER, /* the handle that resizes either */
} FbHitKind;

typedef struct {
  FbHitKind kind;
  FbFigure *figure;
  int slot;
  FbBoxKind box_kind;
  guint box;
} FbHit;

/* The topmost thing at @point. @zoom keeps small targets large enough on the screen. */
FbHit fb_scene_hit (FbScene *scene, FbPoint point, double zoom);
/* The wire nearest to @point within @reach that does not touch @except, or NULL. */
const FbLink *fb_scene_find_link (FbScene *scene, FbPoint point, double reach,
                                  const FbFigure *except);
