interop_sources += files(
  'torch-pointwise.c',
  'torch-prims.c',
  'torch.c',
  'write-torch.c',
)
