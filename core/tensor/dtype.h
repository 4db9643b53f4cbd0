#pragma once

#include "tensor/portable.h"

#include <glib.h>

const char *fb_dtype_name (FbDtype dtype);
/* Takes any letter case, and the spellings of NumPy, PyTorch and cuDNN. */
gboolean fb_dtype_parse (const char *name, FbDtype *dtype);
/* The bytes that @count elements take, rounded up. */
gint64 fb_dtype_bytes (FbDtype dtype, gint64 count);
/* The bytes of one element, for code that takes only dtypes of whole bytes. */
int fb_dtype_size (FbDtype dtype);
/* The same for any dtype, to count traffic with: 0.5 for those of 4 bits. */
double fb_dtype_mean_size (FbDtype dtype);
/* f8e4m3 or f8e5m2, which tensor cores multiply. */
gboolean fb_dtype_is_fp8 (FbDtype dtype);
/* What ops take a storage dtype as: i8, u8 or bf16, which holds all its values. Else @dtype. */
FbDtype fb_dtype_unpacked (FbDtype dtype);
/* PyTorch's promotion, with FP8 counting as bf16, and a storage dtype as unpacked. */
FbDtype fb_dtype_promote (FbDtype a, FbDtype b);
/* The gap between 1 and the next value; 0 for integers. */
double fb_dtype_epsilon (FbDtype dtype);
/* The largest finite value, and the smallest positive one, subnormals counted. */
double fb_dtype_max (FbDtype dtype);
double fb_dtype_tiny (FbDtype dtype);
