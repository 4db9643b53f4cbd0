scripted_worker = executable('scripted-worker', 'scripted-worker.c', dependencies: worker_dep)

test_results = executable(
  'test-results',
  'results.c',
  'test-gpu.c',
  'test-runs.c',
  'test-tensor.c',
  'test-timings.c',
  dependencies: harness_dep,
)

foreach part, suite : {'tensor': 'ui', 'timings': 'ui', 'runs': 'ui', 'gpu': 'gpu'}
  test(
    'results-' + part,
    test_results,
    args: ['-p', '/' + part],
    depends: [fuseboard_worker, scripted_worker],
    protocol: 'tap',
    suite: suite,
    is_parallel: suite == 'ui',
    timeout: 400,
  )
endforeach
