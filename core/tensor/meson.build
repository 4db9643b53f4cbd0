tensor_deps = [base_dep, dependency('libarchive'), dependency('gdk-pixbuf-2.0')]

tensor_dep = declare_dependency(
  link_with: static_library(
    'tensor',
    'checkpoint.c',
    'dtype.c',
    'file-save.c',
    'file.c',
    'fill.c',
    'formats/elements.c',
    'formats/exif.c',
    'formats/npy.c',
    'formats/npz.c',
    'formats/picture.c',
    'formats/safetensors.c',
    'listing.c',
    'loss.c',
    'row.c',
    'summary.c',
    'tensor.c',
    'type.c',
    'walk.c',
    # These let the compiler vectorise the conversions, and change no result.
    c_args: ['-fno-math-errno', '-fno-trapping-math'],
    override_options: ['optimization=3'],
    dependencies: tensor_deps,
  ),
  dependencies: tensor_deps,
)
