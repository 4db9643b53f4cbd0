worker_sources += files(
  'answer.c',
  'difference.c',
  'execute.c',
  'held.c',
  'insights.c',
  'losses.c',
  'scheduler.c',
  'server.c',
  'store.c',
  'trace.c',
  'watchdog.c',
  'work.c',
)
