ui_sources += files(
  'actions.c',
  'chooser.c',
  'controls.c',
  'focus.c',
  'groups.c',
  'hosts-dialog.c',
  'runner.c',
  'save.c',
  'settings.c',
  'status-bar.c',
  'thumbnails.c',
)
