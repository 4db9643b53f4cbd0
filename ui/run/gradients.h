/* Gradients that the document does not ask for.
 *
 * These actions are among the runner's:
 *   gradient   boolean: the Tensor page shows the gradient by the probe, and not its values
 *   backward   boolean: each run also gives the gradient by every float input, as --grad does
 *   loss       string: what is differentiated; one of fb_runner_get_losses */
#pragma once

#include "run/runner.h"

/* Those of the graph's own `grad` nodes, or else its float outputs, the likeliest first. Good until
 * the next edit. */
GPtrArray *fb_runner_get_losses (FbRunner *self);
/* The chosen one of them, or NULL if there are none. */
const char *fb_runner_get_loss (FbRunner *self);
/* That loss if the Tensor page shows a gradient, and NULL if it shows values: also where the probe
 * can have no gradient. */
const char *fb_runner_get_probed_loss (FbRunner *self);
/* Whether the probe is a float wire. */
gboolean fb_runner_probe_has_gradient (FbRunner *self);
