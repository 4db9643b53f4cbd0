#include "gpu/cudnn/reason.h"

#include <string.h>

#define MARK "; Reason: "
#define MAX_QUOTE 160

typedef struct {
  const char *sign, *words;
} Phrase;

#define MATMUL_OPERANDS                                                                            \
  "cuDNN's matmul takes tensors of rank 3, [batch, rows, columns], with stride 1 along rows or "   \
  "columns"
#define BY_TWO                                                                                     \
  "cuDNN interpolates only bilinearly by 2, with window 2, stride 1/2 and paddings 1/2 and 1"

/* What some conditions mean, the most telling first. Any other is told by its status alone. */
static const Phrase conditions[] = {
  { "invalid dimensions", MATMUL_OPERANDS },
  { "a_layout ==", MATMUL_OPERANDS },
  { "weight_layout !=", "cuDNN's grouped matmul needs weights that are contiguous along K" },
  { "Moe grouped matmul is not supported",
    "on this GPU cuDNN has no grouped matmul in this mode and dtype" },
  { "yType == CUDNN_DATA_FLOAT", "cuDNN's reductions give only f32" },
  { "isNSpatialC_ordered", "cuDNN wants these tensors packed, and of rank 3 or channels_last" },
  { "get_matrix_layout", "cuDNN's pointwise engine cannot change the order of the axes in memory" },
  { "Unsupported pointwise pattern",
    "cuDNN's pointwise engine needs an input of the result's full shape, and one result" },
  { "mmaNodeCount == 0", "cuDNN runs this only fused with a matmul or a convolution" },
  { "Unsupported resample mode", "cuDNN has no engine for this mode of resampling" },
  { "prePad != 0.5", BY_TWO },
  { "(2 * rfo->", BY_TWO },
};

/* Those further down say more. */
static const Phrase statuses[] = {
  { "ARCH_MISMATCH", "cuDNN has engines for this only on other GPUs" },
  { "", "cuDNN has no engine for this" },
  { "GRAPH_PATTERN", "cuDNN has no engine for these operations in this order" },
  { "BAD_PARAM", "cuDNN holds this operation to be invalid" },
  { "LAYOUT", "cuDNN has no engine for these strides" },
  { "SHAPE", "cuDNN has no engine for these shapes" },
  { "DATA_TYPE", "cuDNN has no engine for these dtypes" },
  { "MISALIGNED", "a tensor does not start at an address that is aligned as cuDNN needs" },
  { "SHARED_MEMORY", "the engine needs more shared memory than this GPU has" },
  { "EXECUTION_FAILED", "the engine failed to launch" },
  { "COMPILATION_FAILED", "the kernel that cuDNN generates does not compile" },
  { "PREREQUISITE_MISSING",
    "cuDNN cannot load NVRTC, which its fused engines need; see `fuseboard doctor`" },
};

typedef struct {
  const char *words;
  char *condition;
  int weight;
} Reason;

static Reason
read_trace (const char *trace)
{
  const char *mark = strstr (trace, MARK), *line = mark;
  g_autofree char *status = NULL;
  Reason reason = { 0 };
  int rank = 1, depth = 0;

  if (!mark)
    return reason;
  while (line > trace && line[-1] != '\n')
    line--;
  status = g_strndup (line, mark - line);
  mark += strlen (MARK);
  reason.condition = g_strndup (mark, strcspn (mark, "\n"));
  for (int i = 0; i < (int)G_N_ELEMENTS (statuses); i++)
    if (*statuses[i].sign && strstr (status, statuses[i].sign))
      rank = i;
  reason.words = statuses[rank].words;
  for (int i = G_N_ELEMENTS (conditions); i-- > 0;)
    if (strstr (reason.condition, conditions[i].sign)) {
      reason.words = conditions[i].words;
      rank = (int)(G_N_ELEMENTS (statuses) + G_N_ELEMENTS (conditions)) - i;
    }
  for (const char *next = mark; (next = strstr (next + 1, MARK));)
    depth++;
  reason.weight = 1 + 100 * rank + depth;
  return reason;
}

char *
fb_cudnn_reason (const char *log)
{
  g_auto (GStrv) traces = g_strsplit (log, "\n\n", -1);
  g_autofree char *condition = NULL;
  Reason best = { 0 };

  for (char **trace = traces; *trace; trace++) {
    Reason reason = read_trace (*trace);

    g_free (reason.weight > best.weight ? best.condition : reason.condition);
    best = reason.weight > best.weight ? reason : best;
  }
  condition = best.condition;
  if (!condition)
    return NULL;
  /* "what it means at: the expression" */
  if (strstr (condition, " at: "))
    *strstr (condition, " at: ") = '\0';
  return g_strdup_printf ("%s (it says “%.*s%s”)", best.words, MAX_QUOTE, condition,
                          strlen (condition) > MAX_QUOTE ? "…" : "");
}
