interop_sources += files(
  'aliases.c',
  'archive.c',
  'aten-indexing.c',
  'aten-layers.c',
  'aten-pointwise.c',
  'aten-reductions.c',
  'aten-shapes.c',
  'aten-sources.c',
  'aten-windows.c',
  'nodes.c',
  'program.c',
  'types.c',
)
