remit_mcp = executable(
  'remit-mcp',
  'main.c',
  dependencies: mcp_guard,
  install: true,
  install_dir: get_option('libexecdir') / 'remit',
)
