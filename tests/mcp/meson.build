test(
  'mcp-wire',
  executable('test_wire', 'test_wire.c', 'fuzz_framing.c', dependencies: [mcp_guard, cmocka]),
  suite: 'mcp',
  timeout: 120,
)

# With CC=clang: ninja tests/mcp/fuzz_framing
if cc.get_id() == 'clang'
  executable(
    'fuzz_framing',
    'fuzz_framing.c',
    mcp_wire_sources,
    c_args: '-fsanitize=fuzzer,address,undefined',
    link_args: '-fsanitize=fuzzer,address,undefined',
    dependencies: [base, jansson],
    build_by_default: false,
  )
endif
