ui_sources += files('recent.c')
