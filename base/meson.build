base_lib = static_library(
  'base',
  files('array.c', 'buf.c', 'diag.c', 'io.c', 'path.c', 'state.c', 'text.c'),
  include_directories: root_include,
)
base = declare_dependency(link_with: base_lib, include_directories: root_include)
