project(
  'fuseboard',
  'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
gnome = import('gnome')

add_project_arguments(
  '-DFB_VERSION="@0@"'.format(meson.project_version()),
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wshadow',
  # Random fills must give the same bits on every processor.
  '-ffp-contract=off',
  language: 'c',
)

subdir('core')
subdir('data')
subdir('ui')
subdir('app')
subdir('tests')
