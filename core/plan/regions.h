/* Chooses between two plans of one program, region by region. A region is a smallest set of nodes
 * that whole groups cover in both. */
#pragma once

#include "plan/plan.h"

/* The groupings of @held, but for those of @rival in each region where its groups cost less by more
 * than the share @margin. There is a cost for each group. Returns the table of exceptions to the
 * usual grouping of @held, or NULL if @rival wins nowhere. */
GHashTable *fb_choose_regions (const FbPlan *held, const double *held_costs, const FbPlan *rival,
                               const double *rival_costs, double margin);
