/* Chooses a set of libraries that suit each other, the driver and the cards: a cuDNN, and the NVRTC
 * and cuBLASLt of the CUDA release that it was built for, since cuDNN itself opens those. */
#pragma once

#include "worker/devices/driver.h"

typedef struct {
  int cuda;      /* the newest major release that the driver runs, or 0 if there is none */
  GArray *cards; /* of FbCard: those to compile for */
  gboolean only_plans;
} FbMachine;

/* Sets "cudnn", "nvrtc" and "cublas" in @libraries, as libraries.h has them: the first set that
 * suits all of @machine, else the first that suits one card or will do for planning, else the first
 * that lacks something. A library that this process has loaded is the only copy that it can use. */
void fb_libraries_choose (const FbMachine *machine, JsonObject *libraries);
/* Fails with FB_ERROR_DEVICE unless the NVRTC of these @facts compiles for @card. */
gboolean fb_nvrtc_check_card (JsonObject *facts, const FbCard *card, GError **error);
/* Says how to get a whole set for a driver that runs that release of CUDA, or for none if it is 0.
 */
char *fb_libraries_advise (int cuda);
