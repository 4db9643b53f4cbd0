test(
  'draw',
  executable(
    'test-draw',
    'clutter.c',
    'test-clutter.c',
    'test-draw.c',
    dependencies: [draw_dep, plan_dep, random_dep, support_dep],
  ),
  protocol: 'tap',
  suite: 'core',
  timeout: 300,
)
