#pragma once

#include "run/runner.h"

/* The errors and warnings of the graph and of its last run. The property "title" counts them. */
#define FB_TYPE_PROBLEMS (fb_problems_get_type ())
G_DECLARE_FINAL_TYPE (FbProblems, fb_problems, FB, PROBLEMS, GtkBox)

GtkWidget *fb_problems_new (FbRunner *runner);
/* For the status bar: it says how many there are, if any, and leads to the page @problems. */
GtkWidget *fb_problems_button_new (GtkWidget *problems);

/* One problem in words, over a button for each fix. It keeps no pointer to @diagnostic. */
GtkWidget *fb_problem_card_new (FbDocument *document, const FbDiagnostic *diagnostic);
/* Appends text that differs whenever the card would. */
void fb_problem_describe (const FbDiagnostic *diagnostic, GString *text);
