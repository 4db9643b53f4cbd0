test(
  'files',
  executable(
    'test-files',
    'files.c',
    'files-check.c',
    'files-compatibility.c',
    'files-limits.c',
    'files-numbers.c',
    'files-ordinary.c',
    dependencies: support_dep,
  ),
  depends: [fuseboard, fuseboard_worker],
  protocol: 'tap',
  suite: 'app',
  timeout: 180,
)
