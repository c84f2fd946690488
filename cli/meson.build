cli_sources = files('command.c', 'main.c')
subdir('policy')
subdir('audit')
subdir('run')
subdir('helpers/egress')
subdir('control')
subdir('corpus')

remit = executable(
  'remit',
  cli_sources,
  dependencies: [base, policy_lang, compiler, audit, enforce, sodium],
  install: true,
)
subdir('helpers/corpus')
subdir('helpers/mcp')
