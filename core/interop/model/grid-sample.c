/* Sampling images at the places in a grid, by gathering the cells around each. */
#include "interop/model/foreign.h"

static FbSym *
define (FbForeignOp *op, const char *name, FbSym *value)
{
  fb_foreign_set (op, (FbForeignArg){ name, value, .is_read = TRUE });
  return value;
}

/* For one spatial axis: the cell on @side of each place, and its share. */
static FbSym *
locate (FbForeignOp *op, const FbGridSampling *how, FbSym *places, const FbSymInt *extent, int side,
        FbSym **share)
{
  define (op, "place", places);
  define (op, "last", fb_sym_size (op->model, fb_symint_plus (extent, -1)));
  define (op, "side", fb_sym_whole (op->model, side));
  define (op, "at",
          fb_foreign_compute (op, how->aligns_corners
                                    ? "(wide(place) + 1) * last / 2"
                                    : "((wide(place) + 1) * (last + 1) - 1) / 2"));
  if (how->repeats_edge)
    define (op, "at", fb_foreign_compute (op, "min(max(at, 0), last)"));
  define (op, "cell", fb_foreign_compute (op, how->is_nearest ? "round(at)" : "floor(at) + side"));
  define (op, "share", fb_foreign_compute (op, how->is_nearest ? "1.0" : "1 - abs(at - cell)"));
  *share = fb_foreign_compute (op, "select(and(ge(cell, 0), le(cell, last)), share, 0.0)");
  return fb_sym_clamp (fb_sym_cast (fb_foreign_term (op, "cell"), FB_I64),
                       fb_sym_whole (op->model, 0), fb_foreign_term (op, "last"));
}

FbSym *
fb_foreign_sample_grid (FbForeignOp *op, const FbGridSampling *how)
{
  FbModel *model = op->model;
  FbSym *grid = fb_foreign_term (op, "grid"), *sum = NULL;
  int rank = op->x->shape.rank - 2;

  if (rank < 1 || rank > FB_MAX_WINDOW_RANK || grid->shape.rank != rank + 2)
    return fb_model_refuse (model, "its grid does not fit its images");

  FbSym *images = fb_sym_move_axis (op->x, 1, -1);
  FbSym *indices[FB_MAX_WINDOW_RANK + 1] = { fb_sym_along (fb_sym_iota (model, images->shape.at[0]),
                                                           0, rank + 1) };

  for (int corner = 0; corner < (how->is_nearest ? 1 : 1 << rank); corner++) {
    FbSym *weight = NULL, *share = NULL;

    /* A place has the last axis first. */
    for (int i = 0; i < rank; i++) {
      FbSym *places = fb_sym_pick (grid, -1, fb_model_size (model, rank - 1 - i));

      indices[1 + i] = locate (op, how, places, images->shape.at[1 + i], corner >> i & 1, &share);
      weight = weight ? fb_sym_binary ("mul", weight, share) : share;
    }

    FbSym *part = fb_sym_binary ("mul", fb_sym_index (images, indices, rank + 1),
                                 fb_sym_unsqueeze (weight, -1));
    sum = sum ? fb_sym_binary ("add", sum, part) : part;
  }
  return fb_sym_cast (fb_sym_move_axis (sum, -1, 1), op->x->dtype);
}
