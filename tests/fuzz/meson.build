fuzzers = {
  'expr': [],
  'graph': ['mutate-json.c'],
  'import': ['mutate-json.c'],
  'message': ['mutate-json.c'],
  'onnx': ['models.c'],
  'pt2': ['models.c', 'mutate-json.c'],
  'tensor': [],
}

foreach name, helpers : fuzzers
  # Without libFuzzer they are only compiled, so that they keep up with the code.
  build_target(
    'fuzz-' + name,
    'fuzz-@0@.c'.format(name),
    helpers,
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
    dependencies: [worker_dep, interop_dep],
  )
endforeach
