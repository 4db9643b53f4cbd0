/* cudnn-frontend's names for things that we have too. Each lookup gives NULL if there is none. */
#pragma once

#include "base/json.h"
#include "ir/program.h"

/* A key that the frontend's readers pass over. It holds what the dialects have no place for. */
#define FB_FRONTEND_EXTRA "x_fuseboard"

const char *fb_frontend_dtype (FbDtype dtype);
gboolean fb_frontend_parse_dtype (const char *name, FbDtype *dtype);

typedef struct {
  FbFunction fn;
  const char *op;     /* ours */
  const char *mode;   /* PointwiseMode_t */
  const char *method; /* of the Python API */
} FbFrontendFunction;

const FbFrontendFunction *fb_frontend_function (FbFunction fn);
const FbFrontendFunction *fb_frontend_find_function (const char *mode);

/* A choice of one of our attributes, and the frontend's word for it. */
typedef struct {
  const char *ours, *theirs;
} FbFrontendWord;

/* Indexed by FbReduceMode, FbPoolMode, FbPadding and FbGroupedMode. Each ends in NULLs. */
extern const FbFrontendWord fb_frontend_reductions[], fb_frontend_poolings[],
  fb_frontend_paddings[], fb_frontend_grouped_modes[];

const char *fb_frontend_our_word (const FbFrontendWord *words, const char *theirs);

/* The frontend writes an f32 as the eight hex digits of its bits. */
JsonNode *fb_frontend_write_f32 (double value);
/* Also takes a plain number. */
double fb_frontend_read_f32 (JsonNode *node, double fallback);
/* The shortest decimal that rounds to @value, so that a slope of 0.1 reads 0.1. */
double fb_shortest_f32 (float value);
