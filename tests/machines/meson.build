test('distributions', find_program('test-distributions.sh'), protocol: 'tap', suite: 'app')

if not have_gpu
  subdir_done()
endif

# Under file names that the loader never takes for NVIDIA's. The test copies them into place.
stand_ins = []
foreach soname, sources : {
  'libcuda.so.1': ['stand-ins/driver.c', no_driver_source],
  'libcudnn.so.9': 'stand-ins/cudnn.c',
  'libnvrtc.so.12': 'stand-ins/nvrtc.c',
  'libnvrtc.so.13': 'stand-ins/nvrtc.c',
  'libcublasLt.so.12': 'stand-ins/cublas.c',
  'libcublasLt.so.13': 'stand-ins/cublas.c',
}
  stand_ins += shared_module(
    'stand-in-' + soname,
    sources,
    name_prefix: '',
    dependencies: dependency('glib-2.0'),
    link_args: '-Wl,-soname,' + soname,
  )
endforeach

test(
  'machines',
  executable('test-machines', 'machine.c', 'test-machines.c', dependencies: rig_dep),
  depends: [worker_programs, stand_ins],
  protocol: 'tap',
  suite: 'app',
  timeout: 120,
)
