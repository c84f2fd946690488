cli_sources += files('check.c', 'commands.c', 'compile.c', 'keygen.c', 'rehearsal.c', 'why.c')
