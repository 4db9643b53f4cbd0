cases_dep = declare_dependency(
  link_with: static_library('cases', 'agree.c', 'cases.c', 'gradient-cases.c', dependencies: [support_dep, cpu_dep]),
  include_directories: include_directories('.'),
  dependencies: [support_dep, cpu_dep],
)

test(
  'ops',
  executable(
    'test-ops',
    'generated-reference.c',
    'generated-schema.c',
    'main.c',
    'sketch.c',
    'test-declarations.c',
    'test-errors.c',
    'test-examples.c',
    'test-gradients.c',
    'test-types.c',
    'test-values.c',
    examples_resources,
    dependencies: cases_dep,
  ),
  protocol: 'tap',
  suite: 'core',
  timeout: 120,
)

test(
  'schema',
  executable('test-schema', 'test-schema.c', dependencies: support_dep),
  protocol: 'tap',
  suite: 'slow',
  timeout: 120,
)

device_dep = declare_dependency(
  link_with: static_library('device', 'device.c', dependencies: worker_dep),
  dependencies: worker_dep,
)
device_programs = have_gpu ? [fuseboard_worker, gpu_module] : [fuseboard_worker]

test(
  'ops-gpu',
  executable('test-ops-gpu', 'test-gpu.c', dependencies: [cases_dep, device_dep]),
  depends: device_programs,
  protocol: 'tap',
  suite: 'gpu',
  timeout: 3600,
)
