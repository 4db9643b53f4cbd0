foreach name : ['base', 'json']
  test(
    name,
    executable('test-' + name, 'test-@0@.c'.format(name), dependencies: support_dep),
    protocol: 'tap',
    suite: 'core',
  )
endforeach
