gpu_sources += files(
  'descriptor.c',
  'engines.c',
  'hazards.c',
  'lower.c',
  'reason.c',
)
