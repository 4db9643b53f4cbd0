gpu_sources += files(
  'attention.c',
  'kernel.c',
  'mma.c',
  'problem.c',
  'wgmma.c',
)
