test(
  'graph',
  executable(
    'test-graph',
    'main.c',
    'test-block-edits.c',
    'test-block-limits.c',
    'test-blocks.c',
    'test-edit.c',
    'test-file.c',
    'test-infer.c',
    'test-library.c',
    'test-random-edits.c',
    dependencies: support_dep,
  ),
  protocol: 'tap',
  suite: 'core',
  timeout: 120,
)
