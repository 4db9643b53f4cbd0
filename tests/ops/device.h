/* Runs graphs in a worker, as the product does, so that a cuDNN engine that faults costs a restart
 * and not the test. Each restart is logged. */
#pragma once

#include "worker/client/client.h"

/* A ready worker on the GPU, or on the device that FUSEBOARD_TEST_DEVICE names. NULL if that cannot
 * be had, and then *@why says so. */
FbClient *fb_test_client_new (char **why);

/* The results of @program, which is that of job->graph, as host tensors, and the final report. */
GPtrArray *fb_test_client_run (FbClient *client, const FbJob *job, const FbProgram *program,
                               JsonObject **report, GError **error);
