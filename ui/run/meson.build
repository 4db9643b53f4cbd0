ui_sources += files(
  'actions.c',
  'controls.c',
  'focus.c',
  'groups.c',
  'hosts-dialog.c',
  'reports.c',
  'runner.c',
  'save.c',
  'status-bar.c',
  'thumbnails.c',
)
