cases_dep = declare_dependency(
  link_with: static_library('cases', 'agree.c', 'cases.c', dependencies: [support_dep, cpu_dep]),
  include_directories: include_directories('.'),
  dependencies: [support_dep, cpu_dep],
)

test(
  'ops',
  executable('test-ops', 'main.c', 'test-values.c', dependencies: cases_dep),
  protocol: 'tap',
  suite: 'core',
  timeout: 120,
)

test(
  'ops-gpu',
  executable('test-ops-gpu', 'test-gpu.c', dependencies: [cases_dep, worker_dep]),
  protocol: 'tap',
  suite: 'gpu',
  timeout: 3600,
)
