#include "enforce/net/route.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>

#include "enforce/broker/record.h"
#include "enforce/files/own.h"
#include "enforce/net/census.h"

#define LOOPBACK_INDEX 1

void route_close(struct route *route)
{
    close_fd(&route->socket_file);
}

int route_confine_to_loopback(struct broker *broker, const struct endpoint *endpoint)
{
    const int index = LOOPBACK_INDEX;

    census_claim(broker, endpoint);
    if (endpoint_option(endpoint, SO_BINDTOIFINDEX) == index)
        return 0;
    return or_errno(setsockopt(endpoint->fd, SOL_SOCKET, SO_BINDTOIFINDEX, &index, sizeof(index)));
}

static int find_inet_holder(struct call *call, const struct endpoint *endpoint,
                            const struct address *wanted)
{
    struct ip ip;
    int r = address_to_ip(wanted, &ip);

    if (r < 0)
        return r;
    if (!ip_is_loopback(&ip) && !ip_is_any(&ip))
        return HOLDER_STRANGER;
    if (endpoint->type == SOCK_DGRAM)
        r = route_confine_to_loopback(call->broker, endpoint);
    return r < 0 ? r : census_port(call->broker, endpoint->type, &ip);
}

static int find_path_holder(struct call *call, const struct address *wanted, struct route *route,
                            struct address_text *name)
{
    struct lookup lookup = call_lookup(call, AT_FDCWD, wanted->local.sun_path);
    DECLARE_OBJECT(object);

    lookup.follow = true;
    int r = resolve_object(&lookup, &object);
    if (r < 0)
        return r;
    if (!object_is(&object, S_IFSOCK))
        return HOLDER_NOBODY;
    snprintf(name->text, sizeof(name->text), "unix:%s", object.path);

    route->socket_file = take_fd(&object.fd);
    route->address =
        (struct address){ .size = sizeof(struct sockaddr_un), .local.sun_family = AF_UNIX };
    snprintf(route->address.local.sun_path, sizeof(route->address.local.sun_path), "%s",
             fd_path(route->socket_file).text);
    return own_has(call->broker, &object.stat) ? HOLDER_RUN : HOLDER_STRANGER;
}

static int find_holder(struct call *call, const struct endpoint *endpoint,
                       const struct address *wanted, struct route *route, struct address_text *name)
{
    if (endpoint_is_inet(endpoint))
        return find_inet_holder(call, endpoint, wanted);
    if (endpoint->family != AF_UNIX)
        return HOLDER_STRANGER;
    if (wanted->any.sa_family != AF_UNIX || wanted->size > sizeof(wanted->local))
        return -EINVAL;
    if (address_is_path(wanted))
        return find_path_holder(call, wanted, route, name);
    return census_abstract(call->broker, endpoint->type, wanted);
}

int route_judge(struct call *call, const struct endpoint *endpoint, const struct address *wanted,
                bool connecting, struct route *ret)
{
    struct address_text name;
    struct audit_event event = { .op = "connect", .path = name.text };

    ret->address = *wanted;

    /* Without capabilities, this family can only ask the kernel about interfaces and routes. */
    if (endpoint->family == AF_NETLINK && endpoint_option(endpoint, SO_PROTOCOL) == NETLINK_ROUTE)
        return 0;

    address_describe(wanted, &name);
    int holder = find_holder(call, endpoint, wanted, ret, &name);
    if (holder == HOLDER_STRANGER)
        return record_denial(call, event, DEFAULT_DENY_RULE);
    if (holder != HOLDER_RUN)
        return holder < 0 ? holder : -ECONNREFUSED;
    event.detail = "the run's own";
    return connecting ? record_intent(call, event) : 0;
}
