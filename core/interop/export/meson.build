interop_sources += files(
  'export-plan.c',
  'export.c',
  'write-picture.c',
)
