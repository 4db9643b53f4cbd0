/* What a choice costs and gains, from the report of a search. With NULL they show no figures. */
#pragma once

#include <gtk/gtk.h>
#include <json-glib/json-glib.h>

/* Fills @box with cards for the whole graph. Its products' weights have @weight_bytes before. */
void fb_outcome_show_totals (GtkWidget *box, JsonObject *report, double weight_bytes);
/* Fills @box with a table by block. */
void fb_outcome_show_blocks (GtkWidget *box, JsonObject *report);
