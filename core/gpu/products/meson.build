gpu_sources += files(
  'ampere.c',
  'cublas.c',
  'hopper.c',
  'kernel.c',
  'patch.c',
  'preamble.c',
  'problem.c',
  'products.c',
  'recipe.c',
  'stream.c',
  'two-steps.c',
)
