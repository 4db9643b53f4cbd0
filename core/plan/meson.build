plan_dep = declare_dependency(
  link_with: static_library(
    'plan',
    'arena.c',
    'axes.c',
    'cudnn-form.c',
    'fuse.c',
    'group.c',
    'grow.c',
    'memory.c',
    'normalise.c',
    'partition.c',
    'plan.c',
    'rewriter.c',
    dependencies: ir_dep,
  ),
  dependencies: graph_dep,
)
