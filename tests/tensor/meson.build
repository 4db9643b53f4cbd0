test(
  'tensor',
  executable(
    'test-tensor',
    'main.c',
    'test-files.c',
    'test-fill.c',
    'test-inputs.c',
    'test-packed.c',
    'test-scalar.c',
    'test-summary.c',
    'test-type.c',
    dependencies: support_dep,
  ),
  protocol: 'tap',
  suite: 'core',
)
