cli_sources += files(
  'check.c',
  'commands.c',
  'compile.c',
  'keygen.c',
  'plan.c',
  'rehearsal.c',
  'why.c',
  'why_action.c',
  'why_answer.c',
  'why_file.c',
  'why_last.c',
)
