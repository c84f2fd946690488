# Probes stand in for the agent's own programs, so they are never built with sanitizers.
foreach probe : ['connect-racer', 'entry32', 'naive-broker', 'racer', 'signal-storm']
  executable(
    probe,
    'probes' / probe + '.c',
    dependencies: [libseccomp, threads],
    override_options: ['b_sanitize=none'],
  )
endforeach
