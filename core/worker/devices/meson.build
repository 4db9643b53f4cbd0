worker_sources += files(
  'choose.c',
  'device-name.c',
  'device.c',
  'driver.c',
  'libraries.c',
  'places.c',
  'probe.c',
  'search.c',
)
