interop_sources += files(
  'frontend-attention.c',
  'frontend-kinds.c',
  'frontend.c',
  'write-builder.c',
  'write-cpp.c',
  'write-json.c',
  'write-python.c',
)
