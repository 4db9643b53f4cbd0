ui_sources += files(
  'attr-control.c',
  'block-sheet.c',
  'diagram.c',
  'dimensions.c',
  'drop-down.c',
  'field.c',
  'inspector.c',
  'node-sheet.c',
  'selection-sheet.c',
  'sheets.c',
)
