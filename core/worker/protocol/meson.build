worker_sources += files(
  'job.c',
  'protocol.c',
  'upload.c',
)
