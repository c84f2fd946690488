/* Making, naming and connecting sockets. The broker acts on its own copy of the descriptor. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "enforce/broker/handlers.h"
#include "enforce/broker/wait.h"
#include "enforce/files/entries.h"
#include "enforce/net/census.h"
#include "enforce/net/held.h"
#include "enforce/net/route.h"

#define SOCKET_TYPE_MASK 0xf

static int refuse_kind(struct call *call, int error)
{
    record_denial(call, (struct audit_event){ .op = "syscall", .path = "socket" },
                  BUILT_IN_RULE("A run has only TCP, UDP and Unix sockets."));
    return error;
}

/* Any other kind looks as it would on a kernel built without it, which programs allow for. */
static int judge_kind(struct call *call)
{
    int family = call_int(call, 0), type = call_int(call, 1) & SOCKET_TYPE_MASK,
        protocol = call_int(call, 2);

    if (family == AF_UNIX)
        return 0;
    if (family == AF_NETLINK)
        return protocol == NETLINK_ROUTE ? 0 : -EPROTONOSUPPORT;
    if (family != AF_INET && family != AF_INET6)
        return refuse_kind(call, -EAFNOSUPPORT);
    if ((type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) ||
        (type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP)))
        return 0;
    /* Programs try Multipath TCP as a matter of course, and fall back. */
    return protocol == IPPROTO_MPTCP ? -EPROTONOSUPPORT : refuse_kind(call, -EPROTONOSUPPORT);
}

static int sys_socket(struct call *call)
{
    int r = judge_kind(call), type = call_int(call, 1);

    if (r < 0 || call->broker->takes_descriptors)
        return r < 0 ? r : CALL_CONTINUE;
    cleanup_fd int made =
        or_errno(socket(call_int(call, 0), type | SOCK_CLOEXEC, call_int(call, 2)));
    return made < 0 ? made : held_give(call, made, type & SOCK_CLOEXEC ? O_CLOEXEC : 0);
}

static int sys_socketpair(struct call *call)
{
    return call_int(call, 0) == AF_UNIX ? CALL_CONTINUE : -EOPNOTSUPP;
}

/* These would send a packet somewhere other than to the address that was judged. */
static const struct {
    int level;
    int name;
} steering_options[] = {
    { SOL_SOCKET, SO_BINDTODEVICE },
    { SOL_SOCKET, SO_BINDTOIFINDEX },
    { SOL_SOCKET, SO_ZEROCOPY }, /* The broker's copy of the data does not outlive the call. */
    { IPPROTO_IP, IP_OPTIONS },
    { IPPROTO_IP, IP_UNICAST_IF },
    { IPPROTO_IPV6, IPV6_RTHDR },
    { IPPROTO_IPV6, IPV6_2292PKTOPTIONS },
    { IPPROTO_IPV6, IPV6_PKTINFO },
    { IPPROTO_IPV6, IPV6_UNICAST_IF },
    { IPPROTO_IP, IP_ADD_MEMBERSHIP },
    { IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP },
    { IPPROTO_IP, MCAST_JOIN_GROUP },
    { IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP },
    { IPPROTO_IPV6, IPV6_JOIN_GROUP },
    { IPPROTO_IPV6, MCAST_JOIN_GROUP },
    { IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP },
};

static int sys_setsockopt(struct call *call)
{
    for (size_t i = 0; i < ARRAY_SIZE(steering_options); i++)
        if (call_int(call, 1) == steering_options[i].level &&
            call_int(call, 2) == steering_options[i].name)
            return -ENOPROTOOPT;
    return CALL_CONTINUE;
}

static int bind_plainly(const struct endpoint *endpoint, const struct address *address)
{
    return or_errno(bind(endpoint->fd, &address->any, address->size));
}

/*
 * There is no bindat, and programs read the name back, so the whole resolved path is used where it
 * fits. It holds no link, and the agent can change nothing while the broker has its lock.
 */
static int bind_entry(const struct endpoint *endpoint, const struct dir_entry *entry)
{
    struct address address = { .size = sizeof(struct sockaddr_un), .local.sun_family = AF_UNIX };
    bool fits = strlen(entry->object.path) < sizeof(address.local.sun_path);
    const char *name = fits ? entry->object.path : entry->name;

    memcpy(address.local.sun_path, name, strlen(name));
    if (!fits && fchdir(entry->directory) < 0)
        return negative_errno();
    return bind_plainly(endpoint, &address);
}

static int bind_path(struct call *call, const struct endpoint *endpoint,
                     const struct address *address)
{
    struct lookup lookup = call_lookup(call, AT_FDCWD, address->local.sun_path);
    DECLARE_ENTRY(entry);
    struct audit_event event = { .op = "create", .path = entry.object.path, .detail = "socket" };

    int r = address->size > sizeof(address->local) ? -EINVAL : resolve_entry(&lookup, &entry);
    if (r == 0)
        r = entry_may_make(call, &entry, S_IFSOCK, event);
    if (r < 0)
        return r == -EEXIST ? -EADDRINUSE : r;
    return entry_made(call, &entry, event, bind_entry(endpoint, &entry));
}

/* ADDRESS is where the socket is about to receive from others. */
static int judge_listening(struct call *call, const struct endpoint *endpoint,
                           const struct address *address)
{
    struct address_text name;
    struct audit_event event = { .op = "listen", .path = name.text };
    struct rule rule;
    struct ip ip;

    int r = address_to_ip(address, &ip);
    if (r < 0)
        return r;
    address_describe(address, &name);
    struct net_target target = ip_to_target(&ip);
    if (policy_decide_listen(call->broker->policy, &target, &rule) != VERDICT_ALLOW)
        return record_denial(call, event, rule);

    /* With SO_REUSEPORT or SO_REUSEADDR, it could take a share of a stranger's traffic. */
    r = ip.port ? census_port(call->broker, endpoint->type, &ip) : HOLDER_NOBODY;
    if (r < 0 || r == HOLDER_STRANGER)
        return r < 0 ? r : -EADDRINUSE;
    census_claim(call->broker, endpoint);
    event.rule = ip_is_loopback(&ip) ? NULL : rule.name;
    return record_intent(call, event);
}

static int bind_datagram(struct call *call, const struct endpoint *endpoint,
                         const struct address *address)
{
    struct ip ip;
    int r = address_to_ip(address, &ip);

    /* Any address and any port is a client that only wants its replies. */
    bool is_client = r == 0 && ip.port == 0 && ip_is_any(&ip);
    if (r == 0 && !is_client)
        r = judge_listening(call, endpoint, address);
    if (r == 0 && (is_client || ip_is_loopback(&ip)))
        r = route_confine_to_loopback(call->broker, endpoint);
    return r < 0 ? r : bind_plainly(endpoint, address);
}

static int sys_bind(struct call *call)
{
    cleanup(endpoint_close) struct endpoint endpoint = { .fd = -1 };
    struct address address = { 0 };

    held_sweep(call->broker);
    int r = endpoint_take(call, call_int(call, 0), &endpoint);
    if (r == 0)
        r = address_read(call, call->args[1], call_int(call, 2), &address);
    if (r < 0)
        return r;
    if (endpoint.family == AF_UNIX && address_is_path(&address))
        return bind_path(call, &endpoint, &address);
    if (endpoint_is_inet(&endpoint) && endpoint.type != SOCK_STREAM)
        return bind_datagram(call, &endpoint, &address);

    /* A stream socket hears nothing until it listens, and is judged then. */
    r = bind_plainly(&endpoint, &address);
    if (r == 0)
        census_claim(call->broker, &endpoint);
    return r;
}

static int sys_listen(struct call *call)
{
    cleanup(endpoint_close) struct endpoint endpoint = { .fd = -1 };
    struct address address = { 0 };

    int r = endpoint_take(call, call_int(call, 0), &endpoint);
    if (r == NOT_HELD)
        return 0; /* It listens already, and keeps its backlog. */
    if (r == 0 && endpoint.family != AF_UNIX && endpoint_option(&endpoint, SO_ACCEPTCONN) != 1) {
        r = endpoint.type == SOCK_STREAM ? address_of(&endpoint, &address) : -EOPNOTSUPP;
        if (r == 0)
            r = judge_listening(call, &endpoint, &address);
    }
    if (r == 0)
        r = or_errno(listen(endpoint.fd, call_int(call, 1)));
    if (r == 0)
        held_release(call->broker, endpoint.fd);
    return r;
}

struct connection {
    struct endpoint endpoint;
    struct route route;
};

static void connection_free(struct connection *connection)
{
    endpoint_close(&connection->endpoint);
    route_close(&connection->route);
    free(connection);
}
DEFINE_CLEANUP(struct connection *, connection_free)

static int block_in_connect(void *context)
{
    struct connection *connection = context;
    const struct address *address = &connection->route.address;

    int r = route_await(&connection->route, &connection->endpoint);
    if (r < 0 || (connection->route.detour && !connection->route.relayed))
        return r;
    return or_errno(connect(connection->endpoint.fd, &address->any, address->size));
}

static int finish_connect(struct call *call, int result, void *context)
{
    struct connection *connection = context;

    route_remember(call->broker, &connection->route, &connection->endpoint);
    if (connection->endpoint.type != SOCK_DGRAM && connection->endpoint.family != AF_NETLINK &&
        (result == 0 || result == -EINPROGRESS))
        held_release(call->broker, connection->endpoint.fd);
    connection_free(connection);
    return result;
}

static int connect_now(struct call *call, struct connection *connection)
{
    return finish_connect(call, block_in_connect(connection), connection);
}

/*
 * What connect says of a TCP socket that has been connected before, or -ENOTCONN. The kernel looks
 * at the socket's state before the address, so an address that leads nowhere finds out safely.
 */
static int connect_again(const struct endpoint *endpoint)
{
    const struct sockaddr_storage nowhere = { .ss_family = AF_UNIX };
    struct address peer = { .size = sizeof(nowhere) };

    if (endpoint_blocks(endpoint))
        return getpeername(endpoint->fd, &peer.any, &peer.size) == 0 ? -EISCONN : -ENOTCONN;
    int r = or_errno(connect(endpoint->fd, (const struct sockaddr *)&nowhere, sizeof(nowhere)));
    return r == -EAFNOSUPPORT || r == -EINVAL ? -ENOTCONN : r;
}

static int sys_connect(struct call *call)
{
    static const struct wait_steps steps = { block_in_connect, finish_connect };
    cleanup(connection_freep) struct connection *connection = malloc(sizeof(*connection));
    struct address wanted = { 0 };

    if (!connection)
        return -ENOMEM;
    *connection = (struct connection){ .endpoint.fd = -1, .route.socket_file = -1 };
    struct endpoint *endpoint = &connection->endpoint;
    int r = endpoint_take(call, call_int(call, 0), endpoint);
    if (r == 0)
        r = address_read(call, call->args[1], call_int(call, 2), &wanted);
    if (r < 0)
        return r;

    /* AF_UNSPEC dissolves a connection. */
    connection->route.address = wanted;
    if (wanted.any.sa_family != AF_UNSPEC) {
        if (endpoint_is_inet(endpoint) && endpoint->type == SOCK_STREAM &&
            (r = connect_again(endpoint)) != -ENOTCONN)
            return r;
        r = route_judge(call, endpoint, &wanted, true, &connection->route);
    }
    if (r < 0)
        return r;
    if (!connection->route.detour && (endpoint->type == SOCK_DGRAM || !endpoint_blocks(endpoint)))
        return connect_now(call, take_ptr(&connection));
    return wait_aside(call, &steps, take_ptr(&connection));
}

const struct handler socket_handlers[] = {
    { "socket", sys_socket },
    { "socketpair", sys_socketpair },
    { "setsockopt", sys_setsockopt },
    { "bind", sys_bind },
    { "listen", sys_listen },
    { "connect", sys_connect },
    { 0 },
};
