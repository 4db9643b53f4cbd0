gpu_sources += files(
  'branches.c',
  'descriptor.c',
  'engines.c',
  'faults.c',
  'hazards.c',
  'lower-access.c',
  'lower-windows.c',
  'lower.c',
  'ragged.c',
  'reason.c',
)
