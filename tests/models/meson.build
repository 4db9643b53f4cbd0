test(
  'models',
  executable('test-models', 'test-models.c', onnx_messages[1], dependencies: [support_dep, interop_dep]),
  depends: fuseboard,
  protocol: 'tap',
  suite: 'core',
)

test(
  'models-pt2',
  find_program('bash'),
  args: [
    '-c',
    'exec "$(bash "$0")" -B "$@"',
    files('../../scripts/torch-python', 'test_pt2.py'),
    meson.project_build_root(),
  ],
  depends: [fuseboard, fuseboard_worker],
  suite: 'slow',
  timeout: 600,
)

# A sample. `./dev models import` runs all of them.
test(
  'models-onnx',
  find_program('bash'),
  args: [
    '-c',
    'exec "$(bash "$0" onnx onnx)" -B "$@"',
    files('../../scripts/python-env', 'check_onnx_cases.py'),
    '--every=4',
    '--fuseboard',
    fuseboard,
  ],
  depends: fuseboard_worker,
  suite: 'slow',
  timeout: 600,
)

test(
  'low-precision',
  find_program('bash'),
  args: [
    '-c',
    'exec "$(bash "$0" onnx onnx)" -B "$@"',
    files('../../scripts/python-env', 'test_low_precision.py'),
    fuseboard,
  ],
  depends: fuseboard_worker,
  suite: 'slow',
  timeout: 300,
)
