# For remit-mcp alone: libcurl would slow every start of remit itself.
mcp_guard_dependencies = [enforce, jansson, libcurl]
mcp_wire_sources = files('framing.c', 'rpc.c', 'sse.c', 'strict.c')
mcp_guard_lib = static_library(
  'mcp-guard',
  mcp_wire_sources,
  files(
    'call.c',
    'catalog.c',
    'difference.c',
    'file_state.c',
    'freshness.c',
    'from_client.c',
    'from_server.c',
    'gate.c',
    'guard.c',
    'headers.c',
    'inquiry.c',
    'listing.c',
    'lists.c',
    'memory.c',
    'origin.c',
    'paths.c',
    'pin_file.c',
    'pins.c',
    'remote.c',
    'request.c',
    'review.c',
    'rules.c',
    'tasks.c',
    'transfer.c',
    'upstream.c',
    'upstream_http.c',
    'upstream_stdio.c',
  ),
  dependencies: mcp_guard_dependencies,
)
mcp_guard = declare_dependency(link_with: mcp_guard_lib, dependencies: mcp_guard_dependencies)
