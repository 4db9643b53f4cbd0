clutter_dep = declare_dependency(
  link_with: static_library('clutter', 'clutter.c', dependencies: draw_dep),
  include_directories: include_directories('.'),
  dependencies: draw_dep,
)

test(
  'draw',
  executable(
    'test-draw',
    'test-clutter.c',
    'test-draw.c',
    'test-reading.c',
    dependencies: [clutter_dep, plan_dep, random_dep, support_dep],
  ),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)
