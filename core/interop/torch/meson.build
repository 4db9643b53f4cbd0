interop_sources += files(
  'torch-attention.c',
  'torch-pointwise.c',
  'torch-prims.c',
  'torch.c',
  'write-torch.c',
)
