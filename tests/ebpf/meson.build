test_walk = executable(
  'test-walk',
  'test_walk.c',
  c_args: '-fno-strict-aliasing', # As for the kernel.
  link_with: policy_support,
  dependencies: [compiler, cmocka],
)
test('ebpf-walk', test_walk, suite: 'ebpf', timeout: 180)
