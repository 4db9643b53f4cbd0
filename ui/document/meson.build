ui_sources += files('arrange.c', 'document.c', 'draft.c', 'recent.c', 'tensor-input.c', 'storage.c', 'watch.c')
