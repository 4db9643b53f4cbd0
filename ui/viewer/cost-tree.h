/* The table of a run's time by block or by op. */
#pragma once

#include "run/costs.h"

/* It follows the runner while it is mapped. While @filter has text, it lists the rows that match.
 */
GtkWidget *fb_cost_tree_new (FbRunner *runner, FbCostKind kind, GtkEditable *filter);
