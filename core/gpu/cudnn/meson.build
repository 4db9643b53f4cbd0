gpu_sources += files(
  'descriptor.c',
  'engines.c',
  'faults.c',
  'hazards.c',
  'lower.c',
  'reason.c',
)
