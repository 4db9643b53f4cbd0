ui_sources += files('export-action.c', 'import-action.c', 'interop.c', 'model-action.c')
