products_test = executable(
  'test-products',
  'cases.c',
  'test-products.c',
  dependencies: [support_dep, worker_dep, gpu_dep],
)

foreach part : ['proposed', 'runs']
  test(
    'products-' + part,
    products_test,
    args: ['-p', '/products/' + part],
    protocol: 'tap',
    suite: 'gpu',
    timeout: 300,
  )
endforeach
