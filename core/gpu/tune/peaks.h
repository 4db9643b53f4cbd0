#pragma once

#include "gpu/runtime/device.h"

/* Sets the GPU's peak rates, from a large copy and a large product of cuBLASLt's in each
 * arithmetic. They are measured once for a card and kept on disk. One that cannot be measured stays
 * 0. */
void fb_measure_peaks (FbGpu *gpu);
