test(
  'ir',
  executable('test-ir', 'test-ir.c', dependencies: [support_dep, ir_dep]),
  protocol: 'tap',
  suite: 'core',
)
