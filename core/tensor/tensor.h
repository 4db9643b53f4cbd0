#pragma once

#include "tensor/type.h"

/* A view of memory. @data is a host address, except in the tensors that a GPU back end hands out,
 * which only that back end can read. */
typedef struct {
  FbType type;
  guint8 *data;
  GBytes *owner; /* keeps @data alive */
  int first;     /* the offset of its first element from @data: 1 if that is a byte's high half */
} FbTensor;

/* Uninitialised host memory, aligned to 64 bytes. Fails with FB_ERROR_NO_MEMORY. */
FbTensor *fb_tensor_new (const FbType *type, GError **error);
/* Takes a reference to @owner. */
FbTensor *fb_tensor_wrap (const FbType *type, gconstpointer data, GBytes *owner);
/* Shares the memory of @tensor, from @offset elements on. Touches no data. */
FbTensor *fb_tensor_view (const FbTensor *tensor, const FbType *type, gint64 offset);
/* The same, but it borrows the memory, and is not to be freed. */
FbTensor fb_tensor_borrow (const FbTensor *tensor, const FbType *type, gint64 offset);
void fb_tensor_free (FbTensor *tensor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbTensor, fb_tensor_free)

/* Copies between host tensors of one shape, converting the dtype and the layout. */
void fb_tensor_assign (FbTensor *to, const FbTensor *from);
/* A copy of @tensor as @type, which has the same shape. */
FbTensor *fb_tensor_convert (const FbTensor *tensor, const FbType *type, GError **error);

/* Loads @count elements of a host tensor that lie @stride apart, from @offset on. */
void fb_tensor_read (const FbTensor *tensor, gint64 offset, gint64 stride, gint64 count,
                     double *to);

/* One element of a host tensor, by row-major position. */
double fb_tensor_get (const FbTensor *tensor, gint64 position);
gint64 fb_tensor_get_int (const FbTensor *tensor, gint64 position);
void fb_tensor_set (FbTensor *tensor, gint64 position, double value);
