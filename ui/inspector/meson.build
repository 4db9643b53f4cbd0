ui_sources += files(
  'attr-control.c',
  'diagram.c',
  'dimensions.c',
  'field.c',
  'inspector.c',
  'sheets.c',
)
