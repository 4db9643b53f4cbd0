gpu_sources += files(
  'emit.c',
  'epilogue.c',
  'generate.c',
  'picks.c',
  'rows.c',
)
