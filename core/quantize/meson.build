quantize_deps = [worker_dep, draw_dep]

quantize_dep = declare_dependency(
  link_with: static_library(
    'quantize',
    'breakdown.c',
    'picker.c',
    'products.c',
    'recipe.c',
    'rewrite.c',
    'search.c',
    'trial.c',
    dependencies: quantize_deps,
  ),
  dependencies: quantize_deps,
)
