remit_corpus = executable(
  'remit-corpus',
  files(
    '../../command.c',
    'common.c',
    'denylists.c',
    'import.c',
    'list.c',
    'main.c',
    'run.c',
    'survey.c',
  ),
  dependencies: corpus,
  install: true,
  install_dir: get_option('libexecdir') / 'remit',
)
