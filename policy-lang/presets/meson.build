presets = custom_target(
  'presets',
  input: files(
    'default.pol',
    'host-tools.pol',
    'secrets.pol',
    'system.pol',
  ),
  output: 'presets.c',
  command: [embed, 'embedded_presets', '@INPUT@'],
  capture: true,
)
