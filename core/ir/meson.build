ir_dep = declare_dependency(
  link_with: static_library(
    'ir',
    'attention.c',
    'builder.c',
    'indexing.c',
    'digest.c',
    'indices.c',
    'primitives.c',
    'program.c',
    'traits.c',
    'value-cache.c',
    dependencies: tensor_dep,
  ),
  dependencies: tensor_dep,
)
