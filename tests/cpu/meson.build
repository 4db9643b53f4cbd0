test(
  'cpu',
  executable('test-cpu', 'test-compare.c', 'test-cpu.c', dependencies: cases_dep),
  protocol: 'tap',
  suite: 'core',
  timeout: 120,
)
