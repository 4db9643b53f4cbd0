gpu_sources += files(
  'compare.c',
  'expected.c',
  'plain.c',
  'reference-attention.c',
  'reference-order.c',
  'reference-prims.c',
  'reference.c',
  'slab.c',
  'tensors.c',
  'trial-data.c',
)
