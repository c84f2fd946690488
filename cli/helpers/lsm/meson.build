remit_lsm = executable(
  'remit-lsm',
  'main.c',
  dependencies: [ebpf_loader],
  install: true,
  install_dir: get_option('libexecdir') / 'remit',
)
