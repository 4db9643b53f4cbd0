#pragma once

/* Has OpenBLAS use this processor's kernels, on the calling thread alone. */
void fb_blas_prepare (void);
