# Here each target only replays its seeds. docs/network.md says how to run one under libFuzzer.
foreach name : ['dns', 'hello', 'http', 'scrub']
  test(
    'fuzz-' + name,
    executable('fuzz_' + name, 'fuzz_' + name + '.c', 'replay.c', dependencies: egress_proxy),
    args: meson.current_source_dir() / 'seeds' / name,
    suite: 'fuzz',
  )
endforeach
