#pragma once

#include "run/runner.h"

/* The sortable table of groups. Its selection is the runner's. */
GtkWidget *fb_group_table_new (FbRunner *runner);
/* Reads the runner's groups again. */
void fb_group_table_update (GtkWidget *table);
