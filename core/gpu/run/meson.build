gpu_sources += files(
  'autotune.c',
  'execution.c',
  'explain.c',
  'inputs.c',
  'module.c',
  'report.c',
  'reuse.c',
  'run-plan.c',
  'run.c',
  'runner.c',
  'tuned-plan.c',
)
