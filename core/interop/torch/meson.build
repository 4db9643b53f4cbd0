interop_sources += files(
  'torch-attention.c',
  'torch-indexing.c',
  'torch-blocks.c',
  'torch-edges.c',
  'torch-loops.c',
  'torch-pointwise.c',
  'torch-prims.c',
  'torch.c',
  'write-torch.c',
)
