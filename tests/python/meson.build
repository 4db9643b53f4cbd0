python_tests = {
  'python': {
    'args': ['-m', 'unittest', 'test_load', 'test_cuda_plan', 'test_export', 'test_compile'],
    'suite': 'slow',
  },
  'python-gpu': {'args': ['on_gpu.py'], 'suite': 'gpu'},
}

foreach name, how : python_tests
  test(
    name,
    find_program('bash'),
    args: ['-c', 'exec "$(bash "$0")" -B "$@"', files('../../scripts/torch-python'), how['args']],
    workdir: meson.current_source_dir(),
    env: {
      'PYTHONPATH': meson.project_source_root() / 'app/python',
      'FUSEBOARD_BUILD': meson.project_build_root(),
      'OMP_NUM_THREADS': '1',
    },
    depends: [fuseboard, fuseboard_worker, python_library],
    suite: how['suite'],
    timeout: 600,
  )
endforeach
