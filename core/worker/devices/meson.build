worker_sources += files(
  'device-name.c',
  'device.c',
  'libraries.c',
  'places.c',
  'search.c',
)
