cli_sources += files('commands.c', 'doctor.c', 'run.c')
