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
  # A switch without a default is how a back end promises to know every primitive and dtype.
  '-Werror=switch',
  # Random fills must give the same bits on every processor.
  '-ffp-contract=off',
  language: 'c',
)

have_editor = (
  dependency('gtk4', version: '>= 4.8', required: get_option('editor')).found()
  and dependency('libadwaita-1', version: '>= 1.2', required: get_option('editor')).found()
)
summary('Editor', have_editor, bool_yn: true)

program_dir = get_option('bindir')
module_dir = get_option('libdir') / 'fuseboard'
cuda_roots = get_option('nvidia_roots')
if get_option('wheel')
  # The package is a prefix of its own, and NVIDIA's headers may be among Python's packages.
  python = import('python').find_installation()
  package_dir = python.get_install_dir(pure: false) / 'fuseboard'
  program_dir = package_dir / program_dir
  module_dir = package_dir / module_dir
  found_roots = run_command('bash', 'scripts/cuda-roots', python.full_path(), check: true)
  cuda_roots = found_roots.stdout().strip() == '' ? [] : found_roots.stdout().strip().split(',')
endif

subdir('core')
if get_option('wheel')
  subdir('app')
  subdir_done()
endif

subdir('data')
if have_editor
  subdir('ui')
endif
subdir('app')
subdir('data/shell')
if get_option('tests')
  subdir('tests')
endif

install_subdir('docs', strip_directory: true, install_dir: get_option('datadir') / 'doc/fuseboard')
meson.add_install_script('scripts/refresh-desktop', get_option('datadir'))
