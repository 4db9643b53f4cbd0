/* How a section of a generated kernel spreads its space over threads. */
#pragma once

#include "gpu/generate/emit.h"
#include "gpu/runtime/device.h"
#include "plan/index/section.h"

/* Axes of the space that count as one, slowest first. */
typedef struct {
  int n, axes[FB_MAX_RANK];
  gint64 length;
  int cells; /* neighbours along it that a thread takes; it divides @length */
} FbAxisRun;

typedef struct {
  const FbSection *section;
  const char *style; /* for the candidate's id */
  /* With rows, @along is a row and @across counts the rows. Without, neighbouring threads follow
   * @along, then @across and then @outer. */
  FbAxisRun along, across, outer;
  int threads;

  /* Without rows. */
  int repeats; /* tiles for each thread */
  /* 0, or a block takes a rectangle that is so many threads wide along @along, which suits tensors
   * that lie both ways. */
  int block_width;

  /* With rows. */
  gboolean is_strided; /* neighbouring threads take neighbouring rows, which lie side by side */
  int lanes;           /* threads of a block that share a row */
  int splits;          /* blocks that share a row */
  gboolean is_cluster; /* they form a cluster; otherwise each pass is a launch of its own */
  gint64 turns;        /* of the loop over a row; with 1 the row stays in registers */
  int items;           /* vectors that a thread takes in each turn */
} FbSchedule;

static inline gint64
fb_axis_run_steps (const FbAxisRun *run)
{
  return run->length / run->cells;
}

/* Whether each pass over a row is a launch of its own. */
static inline gboolean
fb_schedule_is_phased (const FbSchedule *s)
{
  return s->splits > 1 && !s->is_cluster;
}

/* Whether a row is read once, and stays in registers. */
static inline gboolean
fb_schedule_is_resident (const FbSchedule *s)
{
  return s->turns == 1 && !fb_schedule_is_phased (s);
}

/* Of FbSchedule, the likeliest first. Unless the section is @alone in its kernel, they all have
 * FB_SHARED_THREADS threads and no splits. */
GArray *fb_list_schedules (const FbGpu *gpu, const FbSection *section, gboolean alone);
#define FB_SHARED_THREADS 256

/* maps.c and rows.c: the blocks that a schedule takes, splits aside, and the body of the function
 * that runs the one numbered `block`. */
gint64 fb_count_map_blocks (const FbSchedule *s);
gint64 fb_count_row_blocks (const FbSchedule *s);
void fb_emit_map (FbEmitter *e, const FbSchedule *s);
void fb_emit_rows (FbEmitter *e, const FbSchedule *s);
/* Whether a result has a cell for each of the space's, and not one for each row. */
gboolean fb_section_fills_space (const FbSection *section);
/* How often a section goes over a row that does not stay in registers, to sum or compare it. */
int fb_count_passes (const FbSection *section);

/* A tile of the space's points, as it is built up. */
typedef struct {
  FbEmitter *e;
  const FbSchedule *schedule;
  GPtrArray *places; /* for each point, what fb_section_place gives */
  GArray *rows;      /* and its row, an int */
} FbPatch;

FbPatch fb_patch_new (FbEmitter *e, const FbSchedule *s);
void fb_patch_clear (FbPatch *patch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbPatch, fb_patch_clear)
/* Adds the cells of one step along each run, those along @along being the faster. */
void fb_patch_add (FbPatch *patch, const FbIndex *along, const FbIndex *across,
                   const FbIndex *outer);
/* The points as cells of @value, which the section places. Sets the emitter's number of points. */
FbPoint *fb_patch_tile (const FbPatch *patch, const FbValue *value);
