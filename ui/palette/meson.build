ui_sources += files(
  'catalogue.c',
  'op-search.c',
  'palette.c',
)
