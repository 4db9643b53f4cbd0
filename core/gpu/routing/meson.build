gpu_sources += files('routing.c')
