/* The table of cases.json, which make_cases.py writes and explains. */
#pragma once

#include "support/support.h"

typedef enum { FB_CASE_SMALL, FB_CASE_ODD, FB_CASE_ALIGNED } FbCaseSize;

typedef enum {
  FB_CASE_DENSE,
  FB_CASE_STRIDED, /* by turns rows with gaps, and reversed axes with a step of 2 */
  FB_CASE_NATIVE,  /* the layouts that cuDNN likes */
} FbCaseLayout;

typedef struct {
  JsonObject *entry;
  FbDtype dtype;
  FbCaseSize size;
  FbCaseLayout layout;
  gboolean first_only; /* leave the other outputs unused */
} FbCase;

JsonObject *fb_cases_load (void);
/* Whether some input takes each float dtype in turn. */
gboolean fb_case_is_generic (JsonObject *entry);
gboolean fb_case_has_op (JsonObject *entry, const char *op);
/* Without a slash, since GLib's -p does not descend into folders. */
char *fb_case_test_name (JsonObject *entry);
FbGraph *fb_case_graph (const FbCase *c);
/* A result for each expected output, in their order, checked to have the inferred type. */
FbProgram *fb_case_program (const FbCase *c);
