gpu_sources += files(
  'emit.c',
  'epilogue.c',
  'generate.c',
  'maps.c',
  'memory.c',
  'rows.c',
  'schedule.c',
  'windows.c',
  'writer.c',
)
