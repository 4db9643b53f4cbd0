#pragma once

#include "tensor/portable.h"

#include <glib.h>

const char *fb_dtype_name (FbDtype dtype);
/* Takes any letter case, and the spellings of NumPy, PyTorch and cuDNN. */
gboolean fb_dtype_parse (const char *name, FbDtype *dtype);
/* The bytes that @count elements take, which is also the offset of the element after them. */
gint64 fb_dtype_bytes (FbDtype dtype, gint64 count);
/* The bytes of one element, for code that takes only dtypes of whole bytes. */
int fb_dtype_size (FbDtype dtype);
gboolean fb_dtype_is_fp8 (FbDtype dtype);
/* PyTorch's promotion, with FP8 counting as bf16. */
FbDtype fb_dtype_promote (FbDtype a, FbDtype b);
/* The gap between 1 and the next value; 0 for integers. */
double fb_dtype_epsilon (FbDtype dtype);
/* The largest finite value, and the smallest positive one, subnormals counted. */
double fb_dtype_max (FbDtype dtype);
double fb_dtype_tiny (FbDtype dtype);
