cli_sources += files('commands.c', 'common.c', 'list.c', 'proofs.c', 'show.c', 'verify.c')
