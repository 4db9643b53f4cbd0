cases_dep = declare_dependency(
  link_with: static_library('cases', 'agree.c', 'cases.c', dependencies: [support_dep, cpu_dep]),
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

test(
  'ops-gpu',
  executable('test-ops-gpu', 'test-gpu.c', dependencies: [cases_dep, worker_dep]),
  protocol: 'tap',
  suite: 'gpu',
  timeout: 3600,
)
