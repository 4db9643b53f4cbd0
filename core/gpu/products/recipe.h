/* Recognises the epilogues that cuBLASLt has:
 *
 *   d = activation (descale_a * descale_b * product + bias + addend);  result = scale * d
 *
 * with the largest magnitude of d on the side. */
#pragma once

#include "gpu/generate/epilogue.h"

typedef struct {
  /* Inputs of the program, or NULL. The scales are single f32 cells. */
  const FbValue *descales[2], *bias, *addend, *scale;
  FbFunction activation;   /* identity, gelu or gelu_tanh */
  const FbValue *measured; /* what the amax is taken of, or NULL */
} FbRecipe;

/* FALSE if @epilogue does anything else, or in another order. */
gboolean fb_recipe_match (const FbProgram *program, const FbEpilogue *epilogue, FbRecipe *recipe);
