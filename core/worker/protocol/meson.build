worker_sources += files(
  'candidates.c',
  'job.c',
  'protocol.c',
  'upload.c',
)
