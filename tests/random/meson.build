random_dep = declare_dependency(
  link_with: static_library(
    'random',
    'backward-recipes.c',
    'generate.c',
    'model-recipes.c',
    'oracle.c',
    'property.c',
    'recipes.c',
    dependencies: cases_dep,
  ),
  include_directories: include_directories('.'),
  dependencies: cases_dep,
)

test(
  'random',
  executable('test-random', 'replay.c', 'test-random.c', dependencies: random_dep),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)

test(
  'random-blocks',
  executable('test-random-blocks', 'test-blocks.c', dependencies: random_dep),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)

test(
  'random-gradients',
  executable('test-random-gradients', 'test-gradients.c', dependencies: random_dep),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)

test(
  'random-reuse',
  executable('test-random-reuse', 'test-reuse.c', dependencies: random_dep),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)

test(
  'random-gpu',
  executable('test-random-gpu', 'test-gpu.c', dependencies: [random_dep, device_dep]),
  depends: device_programs,
  protocol: 'tap',
  suite: 'gpu',
  timeout: 3600,
)

if have_gpu
  test(
    'random-emulated',
    executable(
      'test-random-emulated',
      'emulate.c',
      'replay.c',
      'test-emulated.c',
      include_directories: '../gpu',
      dependencies: [random_dep, gpu_support_dep],
      export_dynamic: true,
    ),
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
  test(
    'reference-emulated',
    executable(
      'test-reference-emulated',
      'emulate.c',
      'test-reference.c',
      include_directories: '../gpu',
      dependencies: [random_dep, gpu_support_dep],
      export_dynamic: true,
    ),
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
  test(
    'packed-emulated',
    executable(
      'test-packed-emulated',
      'emulate.c',
      'replay.c',
      'test-packed.c',
      include_directories: '../gpu',
      dependencies: [random_dep, gpu_support_dep],
      export_dynamic: true,
    ),
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
  test(
    'random-compile',
    executable(
      'test-random-compile',
      'test-compile.c',
      include_directories: '../gpu',
      dependencies: [random_dep, gpu_support_dep],
    ),
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
  test(
    'random-slabs',
    executable(
      'test-random-slabs',
      'test-slabs.c',
      include_directories: '../gpu',
      dependencies: [random_dep, gpu_support_dep],
    ),
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
endif
