ui_sources += files('arrange.c', 'document.c', 'draft.c', 'recent.c', 'tensor-input.c', 'watch.c')
