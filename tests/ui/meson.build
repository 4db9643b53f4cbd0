harness_deps = [ui_dep, support_dep, dependency('gtk4-x11')]

harness_dep = declare_dependency(
  link_with: static_library('harness', 'harness-input.c', 'harness.c', dependencies: harness_deps),
  include_directories: include_directories('.'),
  dependencies: harness_deps,
)

test_editor = executable(
  'test-editor',
  'editor-tests.c',
  'test-background.c',
  'test-blocks.c',
  'test-canvas.c',
  'test-document.c',
  'test-editing.c',
  'test-inspector.c',
  'test-interop.c',
  onnx_messages[1],
  'test-keyboard.c',
  'test-pointer.c',
  'test-random-commands.c',
  dependencies: [clutter_dep, harness_dep],
)

foreach part : [
  'background',
  'blocks',
  'canvas',
  'document',
  'editing',
  'inspector',
  'interop',
  'keyboard',
  'pointer',
]
  test(
    'editor-' + part,
    test_editor,
    args: ['-p', '/' + part],
    depends: [fuseboard_editor, fuseboard_worker],
    protocol: 'tap',
    suite: 'ui',
    timeout: 400,
  )
endforeach

protocol_folder = dependency('wayland-protocols').get_variable('pkgdatadir')
wayland_scanner = find_program('wayland-scanner')
protocols = []
foreach name, xml : {
  'pointer-gestures': 'unstable/pointer-gestures/pointer-gestures-unstable-v1.xml',
  'xdg-shell': 'stable/xdg-shell/xdg-shell.xml',
}
  foreach suffix, kind : {'.c': 'private-code', '.h': 'server-header'}
    protocols += custom_target(
      input: protocol_folder / xml,
      output: name + suffix,
      command: [wayland_scanner, kind, '@INPUT@', '@OUTPUT@'],
    )
  endforeach
endforeach

test(
  'editor-wayland',
  executable(
    'test-wayland',
    'compositor.c',
    'test-wayland.c',
    protocols,
    dependencies: [harness_dep, dependency('wayland-server')],
  ),
  depends: fuseboard_worker,
  protocol: 'tap',
  suite: 'ui',
  timeout: 400,
)

subdir('results')

executable('editor-pictures', 'editor-pictures.c', dependencies: harness_dep)
