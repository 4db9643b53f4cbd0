gpu_sources += files(
  'builders.c',
  'contest.c',
  'peaks.c',
  'providers.c',
  'trial.c',
  'tuner.c',
)
