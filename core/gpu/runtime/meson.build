gpu_sources += files(
  'cache.c',
  'candidate.c',
  'compiler-process.c',
  'compiler.c',
  'device.c',
  'headers.c',
  'lock.c',
  'timer.c',
)
