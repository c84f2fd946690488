#include "enforce/egress/proxy/upstream.h"

#include <ctype.h>
#include <poll.h>
#include <stdio.h>

#include "audit/base64.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "enforce/egress/proxy/http_head.h"
#include "enforce/egress/proxy/stream.h"

#define HTTP_PORT 80
#define ADDRESS_BITS 128
#define IPV4_BITS 32

static const char *const proxy_variables[] = {
    "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY",
};

static char *encode_credentials(const char *text)
{
    cleanup_buf struct buf plain = { 0 }, encoded = { 0 };

    for (const char *at = text; *at; at++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            buf_add_char(&plain, (char)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16));
            at += 2;
        } else {
            buf_add_char(&plain, *at);
        }
    }
    if (!strchr(text, ':'))
        buf_add_char(&plain, ':');
    base64_encode(&encoded, plain.data, plain.size);
    return buf_take(&encoded);
}

static int parse_url(const char *url, struct upstream *ret)
{
    const char *rest = str_after(url, "http://");
    cleanup_free char *authority = strdup(rest ? rest : url);

    if (!authority || (!rest && strstr(url, "://")))
        return -EINVAL;
    char *host = strrchr(authority, '@');
    if (host) {
        *host++ = '\0';
        ret->credentials = encode_credentials(authority);
    }
    host = host ? host : authority;
    host[strcspn(host, "/")] = '\0';
    int r = net_target_parse(host, HTTP_PORT, &ret->target);
    return r == 0 && ret->target.type == NET_UNIX ? -EINVAL : r;
}

static const char *first_set(const char *lower, const char *upper)
{
    const char *value = getenv(lower);

    value = value && *value ? value : getenv(upper);
    return value && *value ? value : NULL;
}

/* The message leaves the value out, since it may hold a password. */
static int read_one(const char *lower, const char *upper, struct upstream *ret, struct diag *diag)
{
    const char *url = first_set(lower, upper);

    if (url && parse_url(url, ret) < 0)
        return diag_error(diag, -EINVAL, "%s must be http://[USER:PASSWORD@]HOST[:PORT]", lower);
    return 0;
}

int upstreams_read(struct upstreams *ret, struct buf *variables, struct diag *diag)
{
    for (size_t i = 0; i < ARRAY_SIZE(proxy_variables); i++)
        if (getenv(proxy_variables[i]))
            buf_printf(variables, "%s=%c", proxy_variables[i], '\0');
    ret->exceptions = first_set("no_proxy", "NO_PROXY");
    int r = read_one("https_proxy", "HTTPS_PROXY", &ret->secure, diag);
    return r < 0 ? r : read_one("http_proxy", "HTTP_PROXY", &ret->plain, diag);
}

static bool is_in_network(const struct net_address *address, const char *base, const char *length)
{
    struct net_address network;
    uint64_t bits = 0;

    if (net_address_parse(base, &network) < 0 || text_to_u64(length, &bits) < 0)
        return false;
    bits += net_address_is_ipv4(&network) ? ADDRESS_BITS - IPV4_BITS : 0;
    for (size_t i = 0; i < bits && i < ADDRESS_BITS; i++)
        if ((address->bytes[i / 8] ^ network.bytes[i / 8]) & (0x80 >> i % 8))
            return false;
    return true;
}

/* ENTRY is "*", a network, or a host with or without a port. A name covers those beneath it. */
static bool is_excepted(char *entry, const struct net_target *target)
{
    const char *host = strsep(&entry, "/");
    struct net_target named;

    if (entry)
        return target->type == NET_ADDRESS && is_in_network(&target->address, host, entry);
    if (str_equal(host, "*"))
        return true;
    host += strspn(host, "*.");
    if ((net_target_from_host(host, target->port, &named) < 0 &&
         net_target_parse(host, target->port, &named) < 0) ||
        named.type != target->type || named.port != target->port)
        return false;
    if (named.type == NET_ADDRESS)
        return memcmp(&named.address, &target->address, sizeof(named.address)) == 0;
    for (const char *tail = target->name; tail; tail = strchr(tail, '.'))
        if (str_equal(tail += *tail == '.', named.name))
            return true;
    return false;
}

const struct upstream *upstream_for(const struct upstreams *upstreams,
                                    const struct net_target *target)
{
    const struct upstream *upstream =
        target->port == HTTP_PORT ? &upstreams->plain : &upstreams->secure;
    cleanup_free char *list = upstreams->exceptions ? strdup(upstreams->exceptions) : NULL;

    if (upstream->target.port == 0 ||
        (target->type == NET_ADDRESS ? net_address_is_loopback(&target->address)
                                     : str_equal(target->name, "localhost")))
        return NULL;
    for (char *rest = list, *entry; (entry = strsep(&rest, ", "));)
        if (is_excepted(entry, target))
            return NULL;
    return upstream;
}

/* Takes the head alone from the socket: a server that speaks first may be right behind it. */
static int read_reply(int fd, int64_t deadline, struct http_head *head)
{
    cleanup_buf struct buf seen = { 0 };
    char bytes[1024];

    for (int used = -EAGAIN; used == -EAGAIN;) {
        int size = await_socket(fd, POLLIN, deadline);

        if (size == 0)
            size = or_errno(recv(fd, bytes, sizeof(bytes), MSG_PEEK));
        if (size <= 0)
            return size < 0 ? size : -ECONNRESET;
        buf_add(&seen, bytes, (size_t)size);
        used = seen.failed ? -ENOMEM : http_parse_reply(seen.data, seen.size, head);
        if (used < 0 && used != -EAGAIN)
            return -EPROTO;
        if (recv(fd, bytes, (size_t)size - (used > 0 ? seen.size - (size_t)used : 0), 0) < 0)
            return negative_errno();
    }
    return 0;
}

int upstream_tunnel(const struct upstream *upstream, int fd, const char *authority,
                    char ret_why[UPSTREAM_WHY_SIZE])
{
    cleanup(stream_free) struct stream stream = { .fd = fd };
    cleanup(http_head_free) struct http_head reply = { 0 };
    int64_t deadline = monotonic_ms() + DIAL_TIMEOUT_MS;

    buf_printf(&stream.out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (upstream->credentials)
        buf_printf(&stream.out, "Proxy-Authorization: Basic %s\r\n", upstream->credentials);
    buf_add_str(&stream.out, "\r\n");
    int r = stream_send(&stream, deadline);
    if (r == 0)
        r = read_reply(fd, deadline, &reply);
    if (r < 0)
        snprintf(ret_why, UPSTREAM_WHY_SIZE, "the upstream proxy: %s", strerror(-r));
    else
        snprintf(ret_why, UPSTREAM_WHY_SIZE, "the upstream proxy answered %d", reply.status);
    return r == 0 && reply.status / 100 != 2 ? -ECONNREFUSED : r;
}
