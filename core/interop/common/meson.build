interop_sources += files(
  'code.c',
  'exporter.c',
  'views.c',
  'vocabulary.c',
)
