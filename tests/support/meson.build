# Marks the build folder, so that tests find it also in a copy.
configure_file(output: 'build-folder', configuration: configuration_data())

support_dep = declare_dependency(
  link_with: static_library(
    'support',
    'nodes.c',
    'support.c',
    c_args: '-DFB_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: graph_dep,
  ),
  include_directories: include_directories('.', '..'),
  dependencies: graph_dep,
)
