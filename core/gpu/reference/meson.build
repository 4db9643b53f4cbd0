gpu_sources += files(
  'plain.c',
  'reference-attention.c',
  'reference-prims.c',
  'reference.c',
  'tensors.c',
  'trial-data.c',
)
