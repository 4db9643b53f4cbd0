gpu_sources += files(
  'builders.c',
  'choice.c',
  'peaks.c',
  'providers.c',
  'trial.c',
  'tuner.c',
  'tuning.c',
)
