# The other folders' archives are position independent, so their objects serve here too.
library_dependencies = [base, compiler, audit, threads]
libremit = shared_library(
  'remit',
  files('bundle.c', 'call.c', 'decide.c', 'policy.c', 'program.c', 'records.c', 'run.c'),
  c_args: '-DINSTALLED_REMIT="@0@"'.format(get_option('prefix') / get_option('bindir') / 'remit'),
  dependencies: library_dependencies,
  link_with: enforce_lib,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'remit.map',
  link_depends: 'remit.map',
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
remit_library = declare_dependency(link_with: libremit, include_directories: '.')

install_headers('remit.h')
import('pkgconfig').generate(
  name: 'remit',
  description: 'Decide by a remit policy, run commands inside it, and read what they did',
  libraries: ['-L${libdir}', '-lremit'],
)
