products_test = executable(
  'test-products',
  'cases.c',
  'test-products.c',
  dependencies: [support_dep, worker_dep, gpu_dep],
)
test('products', products_test, args: ['-p', '/products/proposed'], protocol: 'tap', suite: 'app', timeout: 120)
test('products-run', products_test, args: ['-p', '/products/runs'], protocol: 'tap', suite: 'gpu', timeout: 120)
