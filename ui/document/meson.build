ui_sources += files('arrange.c', 'document.c', 'draft.c', 'fix.c', 'port-input.c', 'recent.c', 'replace.c', 'tensor-input.c', 'storage.c', 'trail.c', 'watch.c')
