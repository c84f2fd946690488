executable(
  'remit-egress',
  'main.c',
  dependencies: egress_proxy,
  install: true,
  install_dir: get_option('libexecdir') / 'remit',
)
