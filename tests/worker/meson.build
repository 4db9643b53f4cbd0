faulty_worker = executable('faulty-worker', 'faulty-worker.c', dependencies: worker_dep)

rig_dep = declare_dependency(
  link_with: static_library('rig', 'rig.c', dependencies: [support_dep, worker_dep]),
  dependencies: [support_dep, worker_dep],
)
worker_programs = [fuseboard, fuseboard_worker, faulty_worker]
if have_gpu
  worker_programs += gpu_module
endif

test_worker = executable(
  'test-worker',
  'main.c',
  'test-analysis.c',
  'test-blocks.c',
  'test-faults.c',
  'test-gpu.c',
  'test-gradients.c',
  'test-handle.c',
  'test-run.c',
  'test-search.c',
  'test-sweep.c',
  'test-via.c',
  dependencies: rig_dep,
)
test('worker', test_worker, depends: worker_programs, protocol: 'tap', suite: 'core', timeout: 120)
test(
  'worker-gpu',
  test_worker,
  args: '--gpu',
  depends: worker_programs,
  protocol: 'tap',
  suite: 'gpu',
  is_parallel: false,
  timeout: 120,
)

test(
  'worker-commands',
  executable('test-commands', 'test-commands.c', dependencies: rig_dep),
  depends: worker_programs,
  protocol: 'tap',
  suite: 'app',
  timeout: 120,
)

test(
  'remote',
  executable('test-remote', 'servers.c', 'test-remote.c', dependencies: rig_dep),
  depends: worker_programs,
  protocol: 'tap',
  suite: 'slow',
  timeout: 180,
)

soak = executable('test-soak', 'test-soak.c', dependencies: rig_dep)
foreach device, suite : {'cpu': 'app', 'gpu': 'gpu'}
  test(
    'soak-' + device,
    soak,
    args: ['-p', '/soak/' + device],
    depends: worker_programs,
    protocol: 'tap',
    suite: suite,
    is_parallel: device == 'cpu',
    timeout: 300,
  )
endforeach
