worker_sources += files(
  'ask.c',
  'blame.c',
  'client.c',
  'connection.c',
  'handle.c',
  'hosts.c',
  'launch.c',
  'survey.c',
  'totals.c',
)
