#include "gpu/cudnn/reason.h"

#include <string.h>

#define MARK "; Reason: "
#define MAX_QUOTE 160

typedef struct {
  const char *sign, *words;
} Phrase;

/* What some conditions mean. Any other is told by its status alone. */
static const Phrase conditions[] = {
  { "invalid dimensions", "cuDNN's matmul takes tensors of rank 3, [batch, rows, columns]" },
  { "getConsumerNodes().size() != 0",
    "cuDNN can use a reduction's result only in attention; elsewhere it must end the graph" },
  { "isNSpatialC_ordered", "cuDNN wants these tensors packed, and of rank 3 or channels_last" },
  { "prePad != 0.5",
    "cuDNN interpolates only bilinearly by 2, with window 2, stride 1/2 and paddings 1/2 and 1" },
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
  for (gsize i = 0; i < G_N_ELEMENTS (conditions); i++)
    if (strstr (reason.condition, conditions[i].sign)) {
      reason.words = conditions[i].words;
      rank = G_N_ELEMENTS (statuses);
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

    if (g_getenv ("REASONS") && reason.condition)
      g_printerr ("   R %d %s\n", reason.weight, reason.condition);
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
