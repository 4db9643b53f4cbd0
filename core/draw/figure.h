/* A node's shape on the canvas: its size, and where its ports lie. */
#pragma once

#include "draw/axis-names.h"
#include "draw/pen.h"
#include "graph/graph.h"

#define FB_FIGURE_HEADER 36.0
#define FB_FIGURE_ROW 18.0
#define FB_FIGURE_LINE 15.0
#define FB_FIGURE_PADDING 11.0
#define FB_FIGURE_THUMBNAIL 40.0
#define FB_FIGURE_RADIUS 8.0
#define FB_MAX_VARIADIC_ROWS 256
/* What stands round a figure: the outline of its group, that group's caption above it, and the
 * level end of each wire, which may carry the mark of a cut. */
#define FB_OUTLINE_MARGIN 9.0
#define FB_CAPTION_HEIGHT 19.0
#define FB_CAPTION_WIDTH 132.0 /* enough for who ran a group, and its time */
#define FB_INPUT_STUB 22.0
#define FB_TITLE_SIZE 13.0
#define FB_PORT_SIZE 11.5
#define FB_DETAIL_SIZE 10.5

typedef enum {
  FB_FIGURE_THUMBNAILS = 1 << 0, /* inputs and outputs have room for one */
  FB_FIGURE_UNFOLDED = 1 << 1,   /* no optional input is folded away */
  FB_FIGURE_STILL = 1 << 3,      /* nothing runs it, so an instance has no room for a time */
  FB_FIGURE_NUMBERS = 1 << 2,    /* shapes are numbers, also where their axes have names */
} FbFigureFlags;

typedef struct {
  FbNode *node;
  FbRect rect;
  FbFigureFlags flags;
  int n_inputs, n_outputs; /* rows */
  int n_folded;            /* optional inputs that share one more row, under the others */
  double lines_y;          /* where the attributes start, from the top */
  double label_width;      /* of the types written beside its outputs */
  double label_cut;        /* how much of that a node close by takes away */
  guint labelled;          /* a bit for each output that has one */
  int title_split;         /* how much of a long dotted title stands in the line below it */
  guint first_link;        /* the scene's: where the wires into it are listed */
  gboolean has_thumbnail;
  gboolean label_below; /* because its wires rise */

  /* What a scene adds. */
  const FbAxisNames *names; /* or NULL, for numbers */
  FbPoint home;             /* where it stands while it is not dragged */
  FbPoint shift;            /* of @home from its node, to make room for unfolded instances */
  gboolean inlined;         /* see draw/inlined.h; @rect is then that of its chip */
  gboolean unused;          /* no output reads it, however indirectly */

  /* What the canvas adds. */
  gboolean selected, stale;
  gboolean afloat; /* wires stay under it, since it may be dropped on one */
  /* Of an instance of a block; see draw/instance.h. */
  char *status; /* its time, or what is wrong in it */
  double share; /* of the whole graph's time */
  gboolean alarm;
  cairo_surface_t *inside; /* a recording of its definition, while it is unfolded in place */
  FbPoint growth;          /* how much larger that makes it */

  cairo_surface_t *thumbnail;
  cairo_surface_t *sprite; /* the figure as last drawn, at @sprite_scale pixels a unit */
  double sprite_scale;
  gboolean sprite_outdated;
} FbFigure;

/* Works out all the geometry from the node and the flags. */
void fb_figure_measure (FbFigure *figure);

/* The slot shown in input row @row. */
int fb_figure_input_slot (const FbFigure *figure, int row);
char *fb_figure_input_name (const FbFigure *figure, int slot);
/* A port that the figure does not show lies beside its title. */
FbPoint fb_figure_input_point (const FbFigure *figure, int slot);
FbPoint fb_figure_output_point (const FbFigure *figure, int slot);
FbPoint fb_figure_fold_point (const FbFigure *figure);
FbRect fb_figure_thumbnail_rect (const FbFigure *figure);
/* Where the type of that output is written, if it is. */
FbRect fb_figure_label_rect (const FbFigure *figure, int slot);
/* Of all those; empty if there are none. */
FbRect fb_figure_labels_rect (const FbFigure *figure);
/* The room above it that layouts and wires leave for a caption. Sources and outputs need none. */
FbRect fb_figure_caption_room (const FbFigure *figure);
/* All that fb_figure_draw touches. */
FbRect fb_figure_ink (const FbFigure *figure);

const char *fb_figure_title (const FbNode *node);
/* The line under the title. */
char *fb_figure_subtitle (const FbFigure *figure);
/* The text for @attr on the node's face, or NULL if it has no line there. */
char *fb_figure_attr_text (const FbNode *node, const FbAttr *attr);
/* Whether the type of an output is written beside it: always the first, and any that is wired. */
gboolean fb_figure_labels_output (const FbFigure *figure, int slot);
/* Whether the dtype stands above the shape, as it does where there is one label alone. */
gboolean fb_figure_stacks_label (const FbFigure *figure);
/* The dtype and the shape, on one line. */
char *fb_figure_label_text (const FbFigure *figure, int slot);
/* The two lines of a stacked label. A long shape begins on the upper one, after the dtype. */
GStrv fb_figure_label_lines (const FbFigure *figure, int slot);

typedef enum { FB_DETAIL_BLOCKS, FB_DETAIL_TITLES, FB_DETAIL_FULL } FbDetail;

FbDetail fb_detail_for_zoom (double zoom);
/* The colour of its header, and of all of it from afar. */
FbColor fb_figure_color (const FbFigure *figure, const FbTheme *theme);
void fb_figure_draw (const FbFigure *figure, FbPen *pen, FbDetail detail);
