# Each folder may include only those before it.
worker_sources = []
subdir('protocol')
subdir('devices')
subdir('client')
subdir('sweep')
subdir('server')

worker_deps = [cpu_dep, dependency('gio-unix-2.0')]

worker_profiles = gnome.compile_resources(
  'profiles',
  'devices/profiles.gresource.xml',
  source_dir: meson.project_source_root() / 'data',
  c_name: 'fb_profiles',
)

no_driver = []
if have_gpu
  no_driver_source = custom_target(
    output: 'no-driver.c',
    command: [find_program('devices/no-driver.sh'), cc.cmd_array(), nvidia_includes],
    capture: true,
  )
  # Under a file name that the loader never takes for the driver's.
  no_driver = shared_module(
    'fuseboard-no-driver',
    no_driver_source,
    link_args: '-Wl,-soname,libcuda.so.1',
    install: true,
    install_dir: module_dir,
  )
endif

worker_dep = declare_dependency(
  link_with: static_library(
    'worker',
    worker_sources,
    worker_profiles,
    c_args: [
      '-DFB_LIBDIR="@0@"'.format(get_option('libdir')),
      '-DFB_CUDA_ROOTS="@0@"'.format(get_option('remember_nvidia_roots') ? ':'.join(cuda_roots) : ''),
    ],
    dependencies: worker_deps,
    link_depends: no_driver,
  ),
  dependencies: worker_deps,
)
