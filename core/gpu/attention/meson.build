gpu_sources += files(
  'attention.c',
  'backward.c',
  'forward.c',
  'kernel.c',
  'mma.c',
  'problem.c',
  'wgmma.c',
)
