plan_sources += files('coordinates.c', 'index.c', 'section.c', 'survey.c')
