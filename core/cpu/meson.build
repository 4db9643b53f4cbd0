cpu_deps = [plan_dep, dependency('openblas')]

cpu_dep = declare_dependency(
  link_with: static_library(
    'cpu',
    'attention-backward.c',
    'attention-block.c',
    'attention.c',
    'backend.c',
    'blas.c',
    'compare.c',
    'conv.c',
    'gemm.c',
    'matmul.c',
    'move.c',
    'order.c',
    'parallel.c',
    'pointwise.c',
    'reduce.c',
    'resample.c',
    'rows.c',
    'run.c',
    'runner.c',
    'softmax.c',
    'step.c',
    # These let the compiler vectorise the loops. NaN and the infinities keep their meaning.
    c_args: ['-fno-math-errno', '-fno-trapping-math', '-fopenmp-simd'],
    override_options: ['optimization=3'],
    dependencies: cpu_deps,
  ),
  dependencies: cpu_deps,
)
