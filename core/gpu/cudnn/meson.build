gpu_sources += files(
  'branches.c',
  'descriptor.c',
  'engines.c',
  'faults.c',
  'hazards.c',
  'lower-windows.c',
  'lower.c',
  'reason.c',
)
