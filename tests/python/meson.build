python_tests = {
  'python': ['test_load', 'test_export', 'test_compile'],
}

foreach name, modules : python_tests
  test(
    name,
    find_program('bash'),
    args: ['-c', 'exec "$(bash "$0")" -B -m unittest "$@"', files('../../scripts/torch-python'), modules],
    workdir: meson.current_source_dir(),
    env: {
      'PYTHONPATH': meson.project_source_root() / 'app/python',
      'FUSEBOARD_BUILD': meson.project_build_root(),
      'OMP_NUM_THREADS': '1',
    },
    depends: [fuseboard, fuseboard_worker, python_library],
    suite: 'slow',
    timeout: 600,
  )
endforeach
