# The gallery shows them in the order of their names.
examples_resources = gnome.compile_resources(
  'examples-resources',
  'examples.gresource.xml',
  c_name: 'fb_examples',
)

install_subdir(
  '.',
  strip_directory: true,
  exclude_files: ['meson.build', 'examples.gresource.xml'],
  install_dir: get_option('datadir') / 'fuseboard/examples',
)
