gpu_sources += files(
  'plain.c',
  'reference-prims.c',
  'reference.c',
  'tensors.c',
  'trial-data.c',
)
