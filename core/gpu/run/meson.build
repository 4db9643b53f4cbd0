gpu_sources += files(
  'execution.c',
  'explain.c',
  'inputs.c',
  'lineup.c',
  'module.c',
  'report.c',
  'run.c',
)
