#pragma once

#include "run/runner.h"

/* The errors and warnings of the graph and of its last run. The property "title" counts them. */
#define FB_TYPE_PROBLEMS (fb_problems_get_type ())
G_DECLARE_FINAL_TYPE (FbProblems, fb_problems, FB, PROBLEMS, GtkBox)

GtkWidget *fb_problems_new (FbRunner *runner);

/* One problem in words, over a button for each fix. It keeps no pointer to @diagnostic. */
GtkWidget *fb_problem_card_new (FbDocument *document, const FbDiagnostic *diagnostic);
/* Appends text that differs whenever the card would. */
void fb_problem_describe (const FbDiagnostic *diagnostic, GString *text);
