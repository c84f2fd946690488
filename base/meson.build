base_lib = static_library(
  'base',
  files(
    'array.c',
    'buf.c',
    'diag.c',
    'helper_path.c',
    'io.c',
    'message.c',
    'object.c',
    'path.c',
    'proc.c',
    'resolve.c',
    'set.c',
    'state.c',
    'text.c',
    'tree.c',
    'words.c',
  ),
  include_directories: root_include,
  c_args: '-DREMIT_LIBEXECDIR="@0@"'.format(get_option('libexecdir')),
  dependencies: sodium,
)
base = declare_dependency(link_with: base_lib, include_directories: root_include, dependencies: sodium)
