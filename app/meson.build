cli_sources = files(
  'cli.c',
  'command-check.c',
  'command-compare.c',
  'command-doctor.c',
  'command-export.c',
  'command-import.c',
  'command-plan.c',
  'command-quantize.c',
  'command-run.c',
  'command-sweep.c',
  'fold.c',
  'main.c',
  'print-analysis.c',
  'print-groups.c',
  'print-peak.c',
  'print-quantized.c',
  'print-report.c',
  'print.c',
  'session.c',
  'table.c',
)

fuseboard = executable(
  'fuseboard',
  cli_sources,
  dependencies: [interop_dep, quantize_dep],
  install: true,
  install_dir: program_dir,
)

fuseboard_worker = executable(
  'fuseboard-worker',
  'worker.c',
  dependencies: worker_dep,
  install: true,
  install_dir: program_dir,
)

subdir('python')

if have_editor
  fuseboard_editor = executable('fuseboard-editor', 'editor.c', dependencies: ui_dep, install: true)
endif
