gpu_sources += files('callable.c', 'guard.c', 'layout.c', 'recipe.c', 'replay.c')
