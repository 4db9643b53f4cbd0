core_include = include_directories('.')

# Each folder is a library that may use only those before it.
subdir('base')
subdir('tensor')
subdir('ir')
subdir('ops')
subdir('graph')
subdir('plan')
subdir('cpu')
subdir('gpu')
subdir('worker')
subdir('draw')
subdir('interop')
