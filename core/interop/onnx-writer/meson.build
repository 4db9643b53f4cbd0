interop_sources += files(
  'draft.c',
  'formulas.c',
  'save.c',
  'write-attention.c',
  'write-indexing.c',
  'write-onnx.c',
  'write-pointwise.c',
  'write-products.c',
  'write-rows.c',
  'write-windows.c',
)
