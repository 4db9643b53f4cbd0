/* What the tests of the product kernels share. */
#pragma once

#include "gpu/runtime/candidate.h"

/* The sizes of a GPU with compute capability @arch, to propose for. */
FbGpu fb_imagine_gpu (int arch);
/* NULL, with the test skipped, if there is none. */
FbGpu *fb_test_open_gpu (void);

GPtrArray *fb_list_products (FbGpu *gpu, const FbProgram *program);
FbCandidate *fb_find_candidate (GPtrArray *candidates, const char *prefix);
void fb_assert_compiles (FbCandidate *candidate, int arch);

/* Builds all at once, and sets @why of those that are refused. */
void fb_build_candidates (FbGpu *gpu, GPtrArray *candidates);
/* Runs what is proposed for @program, also to older and newer GPUs. @inputs has the values whose
 * fills it reads, and @expected a tensor for each result. A candidate whose id starts with @offered
 * must be among those that build. */
void fb_check_products (FbGpu *gpu, const FbProgram *program, GPtrArray *inputs,
                        GPtrArray *expected, const char *offered);

/* test-programs.c */
void fb_add_program_tests (void);
/* test-blocks.c */
void fb_add_block_tests (void);
