gtk_dep = declare_dependency(
  dependencies: [
    dependency('gtk4', version: '>= 4.8'),
    dependency('libadwaita-1', version: '>= 1.2'),
  ],
  # The floor's API, so that newer versions neither deprecate it nor lend what the floor lacks.
  compile_args: [
    '-DGDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_8',
    '-DGDK_VERSION_MAX_ALLOWED=GDK_VERSION_4_8',
    '-DADW_VERSION_MIN_REQUIRED=ADW_VERSION_1_2',
    '-DADW_VERSION_MAX_ALLOWED=ADW_VERSION_1_2',
  ],
)

ui_include = include_directories('.')
ui_deps = [gtk_dep, worker_dep, interop_dep, quantize_dep]

# Each folder adds its files, and its compiled resources if it has any.
ui_sources = files(
  'application.c',
  'background.c',
  'chooser.c',
  'gallery.c',
  'pane.c',
  'problems.c',
  'settings.c',
  'shortcuts.c',
  'widgets.c',
  'window-open.c',
  'window-save.c',
  'window-state.c',
  'window-weights.c',
  'window.c',
  'workspace.c',
)
ui_sources += examples_resources
ui_sources += gnome.compile_resources(
  'editor-resources',
  'editor.gresource.xml',
  source_dir: ['.', '../data/icons'],
  c_name: 'fb_editor',
)

subdir('canvas')
subdir('document')
subdir('inspector')
subdir('interop')
subdir('palette')
subdir('run')
subdir('viewer')
subdir('quantize')

ui_dep = declare_dependency(
  # Whole, because resources register themselves and templates name their types in text.
  link_whole: static_library(
    'ui',
    ui_sources,
    include_directories: ui_include,
    dependencies: ui_deps,
  ),
  include_directories: ui_include,
  dependencies: ui_deps,
)
