# tests/system/test_library.py builds these against the installed library; clang-tidy needs them here.
foreach program : ['host', 'starved', 'why']
  executable(
    program,
    program + '.c',
    dependencies: [remit_library, cmocka, threads],
    build_by_default: false,
  )
endforeach
