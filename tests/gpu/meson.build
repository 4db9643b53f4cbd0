if not have_gpu
  subdir_done()
endif

gpu_support_dep = declare_dependency(
  link_with: static_library(
    'gpu-support',
    'fusions.c',
    'graphs.c',
    'large-graphs.c',
    'slabs.c',
    dependencies: [cases_dep, worker_dep, gpu_dep],
  ),
  dependencies: [cases_dep, worker_dep, gpu_dep],
)

test(
  'gpu-host',
  executable(
    'test-gpu-host',
    'test-builders.c',
    'test-cache.c',
    'test-compile.c',
    'test-host.c',
    'test-lock.c',
    'test-lowering.c',
    'test-memory.c',
    'test-profile.c',
    dependencies: gpu_support_dep,
  ),
  protocol: 'tap',
  suite: 'gpu',
  timeout: 600,
)

test(
  'gpu-device',
  executable(
    'test-gpu-device',
    'test-device.c',
    'test-findings.c',
    'test-kernels.c',
    'test-live.c',
    'test-memory.c',
    'test-overflow.c',
    'test-peaks.c',
    'test-ragged.c',
    'test-tensors.c',
    'test-trial.c',
    dependencies: gpu_support_dep,
  ),
  protocol: 'tap',
  suite: 'gpu',
  timeout: 1200,
)

attention_program = executable('test-attention', 'test-attention.c', dependencies: gpu_support_dep)
foreach part : ['compiles', 'runs']
  test(
    'attention-' + part,
    attention_program,
    args: ['-p', '/attention/' + part],
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
endforeach

# They are built here, since a program finds the build's libraries from this depth alone.
subdir('products')
products_programs = {}
foreach name, sources : products_sources
  products_programs += {name: executable(name, sources, dependencies: [support_dep, worker_dep, gpu_dep])}
endforeach

foreach part : ['proposed', 'runs']
  test(
    'products-' + part,
    products_programs['test-products'],
    args: ['-p', '/products/' + part],
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
endforeach
