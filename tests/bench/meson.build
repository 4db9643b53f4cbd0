benchmark(
  'graph-size',
  executable('graph-size', 'graph-size.c', dependencies: support_dep),
  depends: fuseboard,
  timeout: 300,
)
executable('waiting', 'waiting.c', dependencies: worker_dep)

test(
  'bench-everyday',
  find_program('bash'),
  args: [
    '-c',
    'exec "$(bash "$0")" -B "$@"',
    files('../../scripts/torch-python', 'gpu/test_everyday.py'),
    meson.project_build_root(),
  ],
  depends: [fuseboard, fuseboard_worker],
  suite: 'slow',
  timeout: 600,
)

if have_editor
  foreach name : ['canvas', 'stalls']
    benchmark(
      name,
      executable(name, name + '.c', dependencies: harness_dep),
      depends: [fuseboard_editor, fuseboard_worker],
      timeout: 1200,
    )
  endforeach
endif
