learn_sources = files('file_rules.c', 'grants.c', 'lesson.c', 'policies.c', 'spelling.c', 'widen.c')
