cli_sources = files(
  'cli.c',
  'command-check.c',
  'main.c',
  'table.c',
)

fuseboard = executable('fuseboard', cli_sources, dependencies: [graph_dep], install: true)
