/* What the tests of the GPU back end share. */
#pragma once

#include "agree.h"
#include "base/json.h"
#include "gpu/runtime/candidate.h"
#include "nodes.h"
#include "plan/plan.h"
#include "support.h"

typedef struct {
  const char *name, *nodes;
  const char *groups; /* as fb_test_groups gives them */
} FbGraphCase;

/* Each graph of which something surprising is known with cuDNN 9.19 on Hopper, and how it then
 * runs. */
extern const FbGraphCase fb_findings[];
/* Graphs that between them need every part of the kernel generator. */
extern const FbGraphCase fb_generated_cases[];
extern const FbGraphCase fb_indexing_cases[];
/* Graphs that each need half of an 8 GB card. */
extern const FbGraphCase fb_large_graphs[];

void fb_test_add_cases (const char *folder, const FbGraphCase *cases, GTestDataFunc test);
/* The nodes of the finding @name. */
const char *fb_test_finding (const char *name);

/* "cudnn mm,bias; kernel p": who runs which nodes, views aside. */
char *fb_test_groups (JsonObject *report);
/* The final report, with the tensors left on the device. */
JsonObject *fb_test_report_on (FbBackend *backend, const FbProgram *program, FbEngines engines,
                               FbEffort effort, GError **error);
JsonObject *fb_test_plan_on (FbBackend *backend, const FbProgram *program, FbEngines engines,
                             GError **error);
/* The plan in which cuDNN runs nothing. */
FbPlan *fb_test_plan_without_cudnn (const FbProgram *program);

/* Asserts for each group that the reference in slabs judges right and wrong results as the whole
 * reference does. Needs a GPU. */
void fb_test_check_slabs (const FbProgram *program);

/* The device, opened once, or NULL after skipping the test and saying why. */
FbBackend *fb_test_backend (const char *name);
/* The same for a bare GPU, or with @is_real FALSE for the H200's profile. */
FbGpu *fb_test_gpu (gboolean is_real);
/* Whether the back end's cuDNN and GPU are those that fb_findings were made with. */
gboolean fb_test_is_as_measured (FbBackend *backend);

void fb_add_builder_tests (void);
void fb_add_cache_tests (void);
void fb_add_compile_tests (void);
void fb_add_lock_tests (void);
void fb_add_lowering_tests (void);
void fb_add_profile_tests (void);
void fb_add_findings_tests (void);
void fb_add_kernel_tests (void);
void fb_add_live_tests (void);
void fb_add_cut_tests (void);
void fb_add_memory_tests (void);
void fb_add_overflow_tests (void);
void fb_add_peaks_tests (void);
void fb_add_ragged_tests (void);
void fb_add_tensor_tests (void);
void fb_add_trial_tests (void);
