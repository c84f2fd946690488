#include "enforce/net/endpoint.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
#define MAPPED_OFFSET 12

int endpoint_option(const struct endpoint *endpoint, int name)
{
    int value = 0;
    socklen_t size = sizeof(value);

    return getsockopt(endpoint->fd, SOL_SOCKET, name, &value, &size) < 0 ? negative_errno() : value;
}

int endpoint_take(struct call *call, int fd, struct endpoint *ret)
{
    ret->fd = call_take_descriptor(call, fd);
    if (ret->fd < 0)
        return ret->fd;
    ret->family = endpoint_option(ret, SO_DOMAIN);
    ret->type = ret->family < 0 ? ret->family : endpoint_option(ret, SO_TYPE);
    return ret->type < 0 ? ret->type : 0;
}

void endpoint_close(struct endpoint *endpoint)
{
    close_fd(&endpoint->fd);
}

bool endpoint_is_inet(const struct endpoint *endpoint)
{
    return endpoint->family == AF_INET || endpoint->family == AF_INET6;
}

bool endpoint_blocks(const struct endpoint *endpoint)
{
    return !(fcntl(endpoint->fd, F_GETFL) & O_NONBLOCK);
}

int address_read(const struct call *call, uint64_t at, int size, struct address *ret)
{
    if (size < (int)sizeof(sa_family_t) || (size_t)size > sizeof(struct sockaddr_storage))
        return -EINVAL;
    memset(ret, 0, sizeof(*ret));
    ret->size = (socklen_t)size;
    return call_read(call, at, ret->bytes, ret->size);
}

int address_of(const struct endpoint *endpoint, struct address *ret)
{
    memset(ret, 0, sizeof(*ret));
    ret->size = sizeof(struct sockaddr_storage);
    return or_errno(getsockname(endpoint->fd, &ret->any, &ret->size));
}

int address_to_ip(const struct address *address, struct ip *ret)
{
    if (address->any.sa_family == AF_INET6) {
        *ret = (struct ip){ address->v6.sin6_addr, ntohs(address->v6.sin6_port) };
        return address->size < offsetof(struct sockaddr_in6, sin6_scope_id) ? -EINVAL : 0;
    }
    if (address->any.sa_family != AF_INET)
        return -EAFNOSUPPORT;
    *ret =
        (struct ip){ .host.s6_addr = { [10] = 0xff, 0xff }, .port = ntohs(address->v4.sin_port) };
    memcpy(ret->host.s6_addr + MAPPED_OFFSET, &address->v4.sin_addr, sizeof(address->v4.sin_addr));
    return address->size < sizeof(address->v4) ? -EINVAL : 0;
}

bool ip_is_loopback(const struct ip *ip)
{
    return IN6_IS_ADDR_LOOPBACK(&ip->host) ||
           (IN6_IS_ADDR_V4MAPPED(&ip->host) && ip->host.s6_addr[MAPPED_OFFSET] == IN_LOOPBACKNET);
}

bool ip_is_any(const struct ip *ip)
{
    return IN6_IS_ADDR_UNSPECIFIED(&ip->host) ||
           (IN6_IS_ADDR_V4MAPPED(&ip->host) && ip->host.s6_addr32[3] == 0);
}

bool address_is_path(const struct address *address)
{
    return address->any.sa_family == AF_UNIX && address->bytes[PATH_OFFSET] != '\0';
}

static void describe_abstract(const struct address *address, struct address_text *ret)
{
    char *end = stpcpy(ret->text, "unix:");

    for (size_t i = PATH_OFFSET; i < address->size; i++)
        *end++ = (char)(address->bytes[i] ? address->bytes[i] : '@');
    *end = '\0';
}

void address_describe(const struct address *address, struct address_text *ret)
{
    char host[INET6_ADDRSTRLEN];
    struct ip ip;

    if (address_is_path(address))
        snprintf(ret->text, sizeof(ret->text), "unix:%s", address->bytes + PATH_OFFSET);
    else if (address->any.sa_family == AF_UNIX)
        describe_abstract(address, ret);
    else if (address_to_ip(address, &ip) < 0)
        snprintf(ret->text, sizeof(ret->text), "address family %d", address->any.sa_family);
    else if (IN6_IS_ADDR_V4MAPPED(&ip.host))
        snprintf(ret->text, sizeof(ret->text), "%s:%u",
                 inet_ntop(AF_INET, ip.host.s6_addr + MAPPED_OFFSET, host, sizeof(host)), ip.port);
    else
        snprintf(ret->text, sizeof(ret->text), "[%s]:%u",
                 inet_ntop(AF_INET6, &ip.host, host, sizeof(host)), ip.port);
}
