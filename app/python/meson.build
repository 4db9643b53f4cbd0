python_library = shared_library(
  'fuseboard',
  'dlpack.c',
  'library.c',
  'plan.c',
  dependencies: interop_dep,
  # The process is another program's, so the core stays out of its sight.
  link_args: '-Wl,--exclude-libs,ALL',
  install: get_option('wheel'),
  install_dir: program_dir,
)

if get_option('wheel')
  install_subdir(
    'fuseboard',
    strip_directory: true,
    exclude_directories: ['__pycache__', 'backend/__pycache__'],
    install_dir: package_dir,
  )
endif
