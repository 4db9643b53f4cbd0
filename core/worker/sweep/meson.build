worker_sources += files(
  'sweep-points.c',
  'sweep.c',
)
