test(
  'mcp-wire',
  executable('test_wire', 'test_wire.c', dependencies: [mcp_guard, cmocka]),
  suite: 'mcp',
  timeout: 120,
)
