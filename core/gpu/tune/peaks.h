#pragma once

#include "gpu/cudnn/engines.h"

/* Sets the GPU's peak rates, from a large bf16 product and a large copy. They are measured once for
 * a card and kept on disk. One that cannot be measured stays 0. */
void fb_measure_peaks (FbGpu *gpu, FbCudnn *cudnn);
