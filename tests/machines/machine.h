/* Machines that people have, made of stand-ins for NVIDIA's driver and libraries in the test's
 * folder. The files in stand-ins/ say what their numbers mean. */
#pragma once

#include "support.h"

/* NULL leaves a library out. */
typedef struct {
  const char *cudnn, *nvrtc, *cublas;
} Set;

typedef struct {
  const char *driver;
  Set active; /* in the active Python environment */
  Set user;   /* in pip's user folder, which comes after that */
  Set own;    /* where our advice puts them */
} Machine;

void machine_install (const Machine *machine);
/* The folder of the active environment's cuDNN, from the test's. */
#define ACTIVE_CUDNN "venv/lib/python3.12/site-packages/nvidia/cudnn/lib"

/* Runs `fuseboard ARGUMENTS` there. @setting is NULL or one more "NAME=value". */
FbTestRun *machine_run (const char *setting, const char *arguments);
