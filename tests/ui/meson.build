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
  'test-document.c',
  'test-inspector.c',
  'test-interop.c',
  'test-keyboard.c',
  'test-pointer.c',
  dependencies: harness_dep,
)

foreach part : ['background', 'document', 'inspector', 'interop', 'keyboard', 'pointer']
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

subdir('results')

executable('editor-pictures', 'editor-pictures.c', dependencies: harness_dep)
