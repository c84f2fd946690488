cli_sources += files('commands.c', 'doctor.c', 'mcp.c', 'options.c', 'run.c')
