ui_sources += files(
  'op-search.c',
  'palette.c',
)
