samples_deps = [cases_dep, interop_dep]
samples_args = '-DFB_NVIDIA_ROOTS="@0@"'.format(get_variable('have_gpu', false) ? ','.join(get_option('nvidia_roots')) : '')
samples_dep = declare_dependency(
  link_with: static_library(
    'samples',
    'samples.c',
    'tools.c',
    c_args: samples_args,
    dependencies: samples_deps,
  ),
  compile_args: samples_args,
  dependencies: samples_deps,
)

test(
  'interop',
  executable(
    'test-interop',
    'main.c',
    'test-export.c',
    'test-import-logs.c',
    'test-import-rules.c',
    'test-import.c',
    dependencies: samples_dep,
  ),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)

foreach name, suite : {'commands': 'app', 'tools': 'slow', 'onnx': 'slow', 'gpu': 'gpu'}
  test(
    'interop-' + name,
    executable('test-interop-' + name, 'test-@0@.c'.format(name), dependencies: samples_dep),
    depends: [fuseboard, fuseboard_worker],
    protocol: 'tap',
    suite: suite,
    timeout: 1200,
  )
endforeach
