# The GPU back end is built wherever NVIDIA's headers are. It links none of their libraries: the
# worker finds and loads those at run time, and the module's calls bind to them lazily.
fs = import('fs')

nvidia_includes = []
foreach root : cuda_roots
  foreach folder : [root / 'include', root / 'include' / host_machine.cpu() + '-linux-gnu']
    if fs.is_dir(folder) and not folder.startswith('/usr/include')
      nvidia_includes += ['-isystem', folder]
    endif
  endforeach
endforeach

have_gpu = cuda_roots.length() > 0
foreach header : ['cuda.h', 'cudnn.h', 'nvrtc.h']
  have_gpu = have_gpu and cc.check_header(header, args: nvidia_includes)
endforeach
summary('GPU back end', have_gpu, bool_yn: true)
if not have_gpu
  subdir_done()
endif

# Each folder may include only those before it.
gpu_sources = []
subdir('runtime')
subdir('generate')
subdir('reference')
subdir('products')
subdir('attention')
subdir('indexing')
subdir('routing')
subdir('cudnn')
subdir('tune')
subdir('call')
subdir('run')

gpu_kernels = gnome.compile_resources(
  'kernel-resources',
  'kernels.gresource.xml',
  source_dir: '..',
  c_name: 'fb_kernels',
)

nvidia_dep = declare_dependency(
  # cuDNN marks as deprecated some attributes that 9.14 still needs.
  compile_args: nvidia_includes + ['-Wno-deprecated-declarations'],
)

gpu_module = shared_library(
  'fuseboard-gpu',
  gpu_sources,
  gpu_kernels,
  dependencies: [plan_dep, nvidia_dep],
  override_options: 'b_lundef=false',
  # It calls its own copy of the core, also in a test that has another.
  link_args: ['-Wl,-z,lazy', '-Wl,--exclude-libs,ALL'],
  install: true,
  install_dir: module_dir,
)

executable(
  'fuseboard-compiler',
  'runtime/compiler-main.c',
  'runtime/headers.c',
  gpu_kernels,
  dependencies: [base_dep, nvidia_dep],
  install: true,
  install_dir: module_dir,
)

# For tests, which call the module's parts.
gpu_dep = declare_dependency(
  link_with: gpu_module,
  link_args: '-Wl,--allow-shlib-undefined',
  dependencies: nvidia_dep,
)
