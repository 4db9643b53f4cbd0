/* Quantise…: measures a recipe against the graph as it is, and applies it as one undo step. */
#pragma once

#include "run/runner.h"

/* The runner's graph must have no errors. */
void fb_quantize_dialog_show (FbRunner *runner, GtkWindow *parent);
