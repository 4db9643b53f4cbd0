gpu_sources += files(
  'cache.c',
  'candidate.c',
  'compiler-process.c',
  'compiler.c',
  'device.c',
  'headers.c',
  'launch.c',
  'lock.c',
  'memory.c',
  'profile.c',
  'rates.c',
  'timer.c',
)
