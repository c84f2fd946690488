openssl = dependency('openssl', version: '>= 3.0')

# What reads hostile bytes does no I/O, so that it can be fuzzed alone.
egress_parser_sources = files(
  'dns.c',
  'hello.c',
  'http_body.c',
  'http_head.c',
  'scrub.c',
  'websocket.c',
)

egress_proxy_dependencies = [enforce, openssl, sodium]
egress_proxy = declare_dependency(
  link_with: static_library(
    'egress-proxy',
    egress_parser_sources,
    files(
      'authority.c',
      'dial.c',
      'exchange.c',
      'http.c',
      'link.c',
      'proxy.c',
      'relay.c',
      'secrets.c',
      'standin.c',
      'stream.c',
      'stub.c',
      'upstream.c',
    ),
    dependencies: egress_proxy_dependencies,
  ),
  dependencies: egress_proxy_dependencies,
)
