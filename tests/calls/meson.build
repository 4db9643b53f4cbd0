if not have_gpu
  subdir_done()
endif

test(
  'calls',
  executable(
    'test-calls',
    'host-driver.c',
    'host-kernels.c',
    'test-calls.c',
    dependencies: [random_dep, cpu_dep, gpu_dep],
    export_dynamic: true,
  ),
  protocol: 'tap',
  suite: 'gpu',
  timeout: 300,
)

test(
  'saved-plans',
  executable(
    'test-saved-plans',
    'test-saved-plans.c',
    include_directories: '../gpu',
    dependencies: [random_dep, gpu_support_dep],
  ),
  protocol: 'tap',
  suite: 'gpu',
  timeout: 300,
)
