test(
  'draw',
  executable('test-draw', 'test-draw.c', dependencies: [draw_dep, support_dep]),
  protocol: 'tap',
  suite: 'core',
  timeout: 120,
)
