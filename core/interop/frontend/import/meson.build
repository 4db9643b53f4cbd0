interop_sources += files(
  'foreign.c',
  'import.c',
  'recognise.c',
  'scan.c',
  'translate-fill.c',
  'translate.c',
)
