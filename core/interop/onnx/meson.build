interop_sources += files(
  'file.c',
  'graph.c',
  'nodes.c',
  'onnx-attention.c',
  'onnx-indexing.c',
  'onnx-layers.c',
  'onnx-pointwise.c',
  'onnx-quantization.c',
  'onnx-reductions.c',
  'onnx-shapes.c',
  'onnx-windows.c',
  'scopes.c',
  'signature.c',
)

onnx_messages = custom_target(
  input: 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [find_program('protoc-c', 'protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
interop_sources += onnx_messages
