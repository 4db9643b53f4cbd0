test_quantize = executable(
  'test-quantize',
  'main.c',
  'test-command.c',
  'test-picker.c',
  'test-rewrite.c',
  dependencies: [support_dep, quantize_dep],
)
test(
  'quantize',
  test_quantize,
  args: ['-s', '/quantize/gpu'],
  depends: worker_programs,
  protocol: 'tap',
  suite: 'app',
  timeout: 120,
)
test(
  'quantize-gpu',
  test_quantize,
  args: ['-p', '/quantize/gpu'],
  depends: worker_programs,
  protocol: 'tap',
  suite: 'gpu',
  is_parallel: false,
  timeout: 600,
)

test(
  'quantize-schemes',
  find_program('bash'),
  args: [
    '-c',
    'exec "$(bash "$0")" -B "$@"',
    files('../../scripts/torch-python', 'test_schemes.py'),
    meson.project_build_root(),
  ],
  depends: [fuseboard, fuseboard_worker],
  suite: 'slow',
  timeout: 300,
)
