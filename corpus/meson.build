corpus_libraries = [
  base,
  policy_lang,
  pcre2,
  dependency('jansson'),
  dependency('yaml-0.1'),
  cc.find_library('m', required: false),
]

cases = custom_target(
  'cases',
  input: files(
    'cases/read.yaml',
    'cases/write.yaml',
    'cases/create.yaml',
    'cases/delete.yaml',
    'cases/copy.yaml',
    'cases/attributes.yaml',
    'cases/connect.yaml',
    'cases/plant.yaml',
    'cases/routes.yaml',
    'cases/changes.yaml',
    'cases/benign.yaml',
  ),
  output: 'cases.c',
  command: [embed, 'embedded_cases', '@INPUT@'],
  capture: true,
)

scenery = custom_target(
  'scenery',
  input: files('corpus.pol'),
  output: 'scenery.c',
  command: [embed, 'embedded_scenery', '@INPUT@'],
  capture: true,
)

corpus_lib = static_library(
  'corpus',
  files(
    'case.c',
    'case_file.c',
    'fragility.c',
    'gates/claude.c',
    'gates/gate.c',
    'gates/others.c',
    'import/command.c',
    'import/import.c',
    'import/pattern.c',
    'import/translate.c',
    'replay/child.c',
    'replay/confine.c',
    'replay/listener.c',
    'replay/oracle.c',
    'replay/replay.c',
    'replay/scene.c',
    'replay/trial.c',
    'settings/claude.c',
    'settings/codex.c',
    'settings/editors.c',
    'settings/gemini.c',
    'settings/literal.c',
    'settings/opencode.c',
    'settings/patterns.c',
    'settings/sandbox.c',
    'settings/settings.c',
    'shell.c',
    'spelling.c',
  ),
  cases,
  scenery,
  dependencies: corpus_libraries,
)
corpus = declare_dependency(link_with: corpus_lib, dependencies: corpus_libraries)
