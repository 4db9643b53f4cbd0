/* Proposes patch.cu, for 2-D convolutions with few input channels. */

#include "gpu/products/kernel.h"
#include "plan/group.h"
#include "plan/rewriter.h"

#define WARPS 8
#define MOST_CHANNELS 16
/* The loop over a window is unrolled, and a patch on its way in is held in registers. */
#define MOST_STEPS 16
#define MOST_LOADS 40

typedef struct {
  const FbProblem *problem;
  const FbStencil *window;
  const gint64 *filter; /* its height and width */
  FbStencil pool;       /* of one cell, without pooling */
  const FbType *result;
  int channels; /* as padded */
  int pixels;
} Patch;

/* A tile keeps so many rows and columns of the result, for which it convolves and loads more. */
typedef struct {
  gint64 kept[2], convolved[2], loaded[2];
} Tile;

static Tile
tile_keeping (const Patch *patch, gint64 height, gint64 width)
{
  Tile tile = { { height, width } };

  for (int axis = 0; axis < 2; axis++) {
    tile.convolved[axis] =
      (tile.kept[axis] - 1) * patch->pool.stride[axis] + patch->pool.size[axis];
    tile.loaded[axis] = (tile.convolved[axis] - 1) * patch->window->stride[axis]
                        + (patch->filter[axis] - 1) * patch->window->dilation[axis] + 1;
  }
  return tile;
}

static gint64
count_loads (const Patch *patch, const Tile *tile)
{
  return fb_ceil_div (tile->loaded[0], WARPS) * fb_ceil_div (tile->loaded[1] * patch->channels, 32);
}

static gint64
count_tiles (const Patch *patch, const Tile *tile)
{
  const gint64 *shape = patch->result->shape;

  return shape[0] * fb_ceil_div (shape[2], tile->kept[0]) * fb_ceil_div (shape[3], tile->kept[1]);
}

/* The fewest tiles, and of those the fewest loads. */
static gboolean
choose_tile (const Patch *patch, Tile *best)
{
  gint64 least = G_MAXINT64;

  for (int height = 1; height <= MIN (patch->pixels, patch->result->shape[2]); height++) {
    for (int width = 1; width <= patch->result->shape[3]; width++) {
      Tile tile = tile_keeping (patch, height, width);
      if (tile.convolved[0] * tile.convolved[1] > patch->pixels)
        break;

      gint64 loads = count_loads (patch, &tile);
      gint64 cost = count_tiles (patch, &tile) * (4 * MOST_LOADS + loads);
      if (loads <= MOST_LOADS && cost < least) {
        least = cost;
        *best = tile;
      }
    }
  }
  return least < G_MAXINT64;
}

static void
emit_geometry (GString *source, const Patch *patch)
{
  const FbType *x = &patch->problem->a.type, *w = &patch->problem->b[0].type, *y = patch->result;
  const gint64 *out = patch->problem->result.shape;
  const FbStencil *window = patch->window, *pool = &patch->pool;

  fb_emit_constants (
    source, "int",
    FB_CONSTANTS ({ "IMAGES", x->shape[0] }, { "CHANNELS", x->shape[1] },
                  { "PADDED_CHANNELS", patch->channels }, { "IN_H", x->shape[2] },
                  { "IN_W", x->shape[3] }, { "OUT_H", out[2] }, { "OUT_W", out[3] },
                  { "RESULT_H", y->shape[2] }, { "RESULT_W", y->shape[3] },
                  { "WINDOW_H", w->shape[2] }, { "WINDOW_W", w->shape[3] },
                  { "STRIDE_H", window->stride[0] }, { "STRIDE_W", window->stride[1] },
                  { "PRE_H", window->pre[0] }, { "PRE_W", window->pre[1] },
                  { "DILATION_H", window->dilation[0] }, { "POOL_H", pool->size[0] },
                  { "POOL_W", pool->size[1] }, { "POOL_STRIDE_H", pool->stride[0] },
                  { "POOL_STRIDE_W", pool->stride[1] }, { "POOL_PRE_H", pool->pre[0] },
                  { "POOL_PRE_W", pool->pre[1] }));

  const FbType *types[] = { x, w, y };
  for (int i = 0; i < 12; i++) {
    const char name[] = { "XWY"[i / 4], '_', "NCHW"[i % 4], '\0' };

    fb_emit_constants (source, "long long", FB_CONSTANTS ({ name, types[i / 4]->strides[i % 4] }));
  }
}

static void
emit_pooling (GString *source, const FbPrim *pool)
{
  g_string_append_printf (source, "#define POOLED %d\n", pool != NULL);
  if (!pool)
    return;

  FbDtype dtype = pool->outputs[0]->type.dtype;
  guint lowest = dtype == FB_BF16 ? 0xff80ff80 : 0xfc00fc00;
  g_string_append_printf (source, "#define POOLED_PAIR \"%sx2\"\n#define POOL_PADDING %uu\n",
                          fb_dtype_name (dtype),
                          pool->params.pool.padding == FB_PAD_ZERO ? 0 : lowest);
}

static gboolean
suits (const FbProblem *problem)
{
  const FbType *x = &problem->a.type;

  return problem->form == FB_FORM_WINDOWS && x->rank == 4 && x->shape[1] <= MOST_CHANNELS
         && problem->a.input && problem->b[0].input && fb_dtype_size (x->dtype) == 2
         && fb_dtype_is_float (x->dtype) && problem->b[0].type.dtype == x->dtype
         && problem->prim->params.conv.window.dilation[1] == 1 && problem->n <= 64 * G_MAXUINT16;
}

/* NULL if no tile of @pixels fits. */
static FbProductKernel *
propose (FbGpu *gpu, const FbProgram *program, const FbProblem *problem, const FbPrim *pool,
         int pixels, GPtrArray *candidates)
{
  const FbStencil *window = &problem->prim->params.conv.window;
  int channels = (int)problem->a.type.shape[1];
  Patch patch = {
    .problem = problem,
    .window = window,
    .filter = problem->b[0].type.shape + 2,
    .pool = pool ? pool->params.pool.window : (FbStencil){ .size = { 1, 1 }, .stride = { 1, 1 } },
    .result = pool ? &pool->outputs[0]->type : &problem->result,
    /* Terms are read in pairs, so every window must start at an even place. */
    .channels = channels + (int)(channels * window->stride[1] % 2),
    .pixels = pixels,
  };
  gint64 steps =
    fb_ceil_div (patch.filter[0] * fb_ceil_div (patch.filter[1] * patch.channels, 8), 2);
  Tile tile;

  if (steps > MOST_STEPS || !choose_tile (&patch, &tile))
    return NULL;

  /* The last eight of a window's row may reach past the patch's. */
  gint64 pitch = fb_round_up (tile.loaded[1] * patch.channels + 8, 8);
  gint64 bytes = steps * 2048 + tile.loaded[0] * pitch * 2 + (pool ? pixels : 1) * 128;
  if (bytes > gpu->shared_bytes)
    return NULL;

  g_autofree char *id = g_strdup_printf ("patch-%d", pixels);
  FbProductKernel *kernel =
    fb_product_kernel_add (candidates, gpu, program, problem, id,
                           FB_CONSTANTS ({ "PIXELS", pixels }, { "TILE_H", tile.convolved[0] },
                                         { "TILE_W", tile.convolved[1] }));

  fb_emit_constants (kernel->source, "int",
                     FB_CONSTANTS ({ "KEPT_H", tile.kept[0] }, { "KEPT_W", tile.kept[1] },
                                   { "PATCH_PITCH", pitch }, { "WARPS", WARPS }));
  emit_geometry (kernel->source, &patch);
  emit_pooling (kernel->source, pool);
  g_string_append_printf (kernel->source, "#define WGMMA %d\n", gpu->arch == 90);
  if (gpu->arch == 90)
    fb_emit_wgmma (kernel->source, problem, 64, FB_FIRST_IS_A_IN_REGISTERS);
  else
    fb_emit_mma (kernel->source, problem, FB_FIRST_IS_A);
  g_string_append (kernel->source, "#include \"gpu/products/patch.cu\"\n");
  kernel->blocks = count_tiles (&patch, &tile);
  kernel->blocks_y = (int)fb_ceil_div (problem->n, 64);
  kernel->threads = WARPS * 32;
  kernel->shared_bytes = (int)bytes;
  kernel->persistent = TRUE;
  return kernel;
}

static const int tile_pixels[] = { 256, 512 };

void
fb_propose_patch (FbGpu *gpu, const FbProblem *problem, GPtrArray *candidates)
{
  for (guint i = 0; i < G_N_ELEMENTS (tile_pixels) && suits (problem); i++)
    propose (gpu, problem->program, problem, NULL, tile_pixels[i], candidates);
}

/* @program up to what its last primitive reads, with the same inputs. */
static FbProgram *
drop_last (const FbProgram *program, const FbPrim *last)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  for (guint i = 0; i < last->id; i++) {
    const FbPrim *prim = program->prims->pdata[i];
    g_autofree FbValue **operands = fb_rewriter_operands (r, prim);

    fb_rewriter_repeat (r, prim, operands);
  }
  fb_builder_add_result (r->b, "unpooled", fb_rewriter_get (r, last->operands[0]));
  return fb_builder_finish (r->b, program->tf32);
}

void
fb_propose_pooled_patch (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  const FbPrim *pool = program->prims->pdata[program->prims->len - 1];

  if (pool->kind != FB_PRIM_POOL || program->results->len != 1
      || fb_prim_is_source (pool->operands[0]->prim))
    return;
  for (guint i = 0; i < G_N_ELEMENTS (tile_pixels); i++) {
    g_autoptr (FbProgram) unpooled = drop_last (program, pool);
    FbProblem problem;

    if (!fb_problem_init (&problem, gpu, unpooled) || !suits (&problem)
        || !fb_can_fuse_pooling (problem.prim, pool))
      return;

    FbProductKernel *kernel = propose (gpu, program, &problem, pool, tile_pixels[i], candidates);
    if (kernel)
      kernel->owned_program = g_steal_pointer (&unpooled);
  }
}
