products_sources = {'test-products': files('cases.c', 'test-products.c')}
