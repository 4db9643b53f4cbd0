gpu_sources += files('callable.c', 'guard.c', 'layout.c', 'replay.c', 'saved-plan.c')
