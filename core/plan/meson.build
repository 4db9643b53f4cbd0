plan_sources = files(
  'arena.c',
  'attention-match.c',
  'attention-operands.c',
  'attention.c',
  'axes.c',
  'cudnn-form.c',
  'cudnn-obstacles.c',
  'cudnn-ranks.c',
  'fuse.c',
  'group.c',
  'grow.c',
  'key.c',
  'layout.c',
  'memory.c',
  'move-views.c',
  'notes.c',
  'partition.c',
  'plan.c',
  'positions.c',
  'prepared.c',
  'regions.c',
  'rewriter.c',
  'siblings.c',
  'simplify.c',
  'spell-attention.c',
  'work.c',
)
subdir('index')

plan_dep = declare_dependency(
  link_with: static_library('plan', plan_sources, dependencies: ir_dep),
  dependencies: graph_dep,
)
