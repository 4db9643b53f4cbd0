#pragma once

/* Has OpenBLAS use this processor's kernels, on the calling thread alone. */
void fb_blas_prepare (void);
/* How many of @wanted threads may call it at once, which is fewer only under `ulimit -v`. */
int fb_blas_count_room (int wanted);
