base_deps = [
  dependency('gio-2.0', version: '>= 2.74'),
  dependency('json-glib-1.0'),
  cc.find_library('m'),
  # Before glibc 2.34 these are libraries of their own.
  cc.find_library('dl', required: false),
  cc.find_library('pthread', required: false),
]

base_dep = declare_dependency(
  link_with: static_library(
    'base',
    'diagnostic.c',
    'dims.c',
    'error.c',
    'expr.c',
    'file.c',
    'fold-path.c',
  'fraction.c',
    'json.c',
    'json-guard.c',
    'json-read.c',
    'json-write.c',
    'nvidia.c',
    'text.c',
    include_directories: core_include,
    dependencies: base_deps,
  ),
  include_directories: core_include,
  dependencies: base_deps,
)
