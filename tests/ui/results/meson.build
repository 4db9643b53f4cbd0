scripted_worker = executable('scripted-worker', 'scripted-worker.c', dependencies: worker_dep)

test_results = executable(
  'test-results',
  'results.c',
  'test-analysis.c',
  'test-gpu.c',
  'test-quantize.c',
  'test-gradients.c',
  'test-runs.c',
  'test-tensor.c',
  'test-timings.c',
  'test-tutorial.c',
  dependencies: harness_dep,
)

foreach part, suite : {
  'analysis': 'ui',
  'gpu': 'gpu',
  'quantize': 'ui',
  'gradients': 'ui',
  'runs': 'ui',
  'tensor': 'ui',
  'timings': 'ui',
  'tutorial': 'ui',
}
  test(
    'results-' + part,
    test_results,
    args: ['-p', '/' + part],
    depends: [fuseboard, fuseboard_worker, scripted_worker],
    protocol: 'tap',
    suite: suite,
    is_parallel: suite == 'ui',
    timeout: 400,
  )
endforeach
