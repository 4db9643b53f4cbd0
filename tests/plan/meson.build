test(
  'plan',
  executable('test-plan', 'test-plan.c', dependencies: [support_dep, plan_dep]),
  protocol: 'tap',
  suite: 'core',
)
