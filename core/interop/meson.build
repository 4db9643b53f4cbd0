# Each folder may include only those before it.
interop_sources = []
subdir('common')
subdir('torch')
subdir('frontend/import')
subdir('frontend/export')
subdir('model')
subdir('pt2')
subdir('onnx')
subdir('onnx-writer')
subdir('export')
interop_sources += files('import-model.c')

interop_deps = [
  worker_dep,
  plan_dep,
  draw_dep,
  dependency('cairo-svg'),
  dependency('cairo-png'),
  dependency('libprotobuf-c'),
]

interop_dep = declare_dependency(
  link_with: static_library(
    'interop',
    interop_sources,
    gnome.compile_resources('interop-resources', 'interop.gresource.xml', c_name: 'fb_interop'),
    dependencies: interop_deps,
  ),
  dependencies: interop_deps,
)
