products_support = files('checks.c', 'programs.c')
products_sources = {
  'test-products': products_support + files('cases.c', 'test-blocks.c', 'test-products.c', 'test-programs.c'),
  'time-products': products_support + files('time-products.c'),
}
