# The gallery shows them in the order of their names.
examples_resources = gnome.compile_resources(
  'examples-resources',
  'examples.gresource.xml',
  c_name: 'fb_examples',
)
