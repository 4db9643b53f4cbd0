gpu_sources += files(
  'indexing.c',
  'scan.c',
  'scatter.c',
  'sort.c',
)
