test(
  'egress-parts',
  executable('test_parts', 'test_parts.c', dependencies: [egress_proxy, cmocka]),
  suite: 'egress',
)
