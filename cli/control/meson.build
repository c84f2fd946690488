cli_sources += files('approve.c', 'commands.c', 'ps.c', 'revoke.c', 'undo.c')
