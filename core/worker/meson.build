worker_deps = [cpu_dep, dependency('gio-unix-2.0'), cc.find_library('dl', required: false)]

worker_profiles = gnome.compile_resources(
  'profiles',
  'profiles.gresource.xml',
  source_dir: meson.project_source_root() / 'data',
  c_name: 'fb_profiles',
)

no_driver = []
if have_gpu
  # Under a file name that the loader never takes for the driver's.
  no_driver = shared_module(
    'fuseboard-no-driver',
    custom_target(
      output: 'no-driver.c',
      command: [find_program('no-driver.sh'), cc.cmd_array(), nvidia_includes],
      capture: true,
    ),
    link_args: '-Wl,-soname,libcuda.so.1',
    install: true,
    install_dir: get_option('libdir') / 'fuseboard',
  )
endif

worker_dep = declare_dependency(
  link_with: static_library(
    'worker',
    # Devices.
    'device-name.c',
    'device.c',
    'libraries.c',
    'places.c',
    'search.c',
    worker_profiles,
    # Both ends.
    'job.c',
    'protocol.c',
    # The client.
    'ask.c',
    'blame.c',
    'client-link.c',
    'client.c',
    'handle.c',
    'hosts.c',
    'launch.c',
    'sweep-points.c',
    'sweep.c',
    'upload.c',
    # The server.
    'answer.c',
    'difference.c',
    'execute.c',
    'held.c',
    'insights.c',
    'scheduler.c',
    'server.c',
    'store.c',
    'trace.c',
    'watchdog.c',
    'work.c',
    c_args: [
      '-DFB_LIBDIR="@0@"'.format(get_option('libdir')),
      '-DFB_CUDA_ROOTS="@0@"'.format(get_option('remember_nvidia_roots') ? ':'.join(cuda_roots) : ''),
    ],
    dependencies: worker_deps,
    link_depends: no_driver,
  ),
  dependencies: worker_deps,
)
