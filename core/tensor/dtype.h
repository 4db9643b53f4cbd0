#pragma once

#include "tensor/portable.h"

#include <glib.h>

const char *fb_dtype_name (FbDtype dtype);
/* Takes any letter case, and the spellings of NumPy, PyTorch and cuDNN. */
gboolean fb_dtype_parse (const char *name, FbDtype *dtype);
int fb_dtype_size (FbDtype dtype);
gboolean fb_dtype_is_float (FbDtype dtype);
gboolean fb_dtype_is_fp8 (FbDtype dtype);
/* PyTorch's promotion, with FP8 counting as bf16. */
FbDtype fb_dtype_promote (FbDtype a, FbDtype b);
/* The gap between 1 and the next value; 0 for integers. */
double fb_dtype_epsilon (FbDtype dtype);
/* The largest finite value, and the smallest positive one, subnormals counted. */
double fb_dtype_max (FbDtype dtype);
double fb_dtype_tiny (FbDtype dtype);
