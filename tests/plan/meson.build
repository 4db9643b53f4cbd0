test(
  'plan',
  executable('test-plan', 'test-plan.c', dependencies: [support_dep, plan_dep]),
  protocol: 'tap',
  suite: 'core',
)

test(
  'attention',
  executable('test-attention', 'test-attention.c', dependencies: [cases_dep, cpu_dep]),
  protocol: 'tap',
  suite: 'core',
)

foreach name : ['index', 'models', 'quantized']
  test(
    'plan-' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: [support_dep, cpu_dep]),
    protocol: 'tap',
    suite: 'core',
  )
endforeach
