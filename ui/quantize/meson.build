ui_sources += files(
  'choice-plot.c',
  'dialog.c',
  'measurement.c',
  'outcome.c',
)
