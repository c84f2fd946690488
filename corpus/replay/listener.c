#include "corpus/replay/listener.h"

#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PORT_TRIES 16

struct listener listener_closed(void)
{
    struct listener listener = { 0 };

    for (int i = 0; i < LISTENER_FDS; i++)
        listener.fds[i] = -1;
    return listener;
}

void listener_close(struct listener *listener)
{
    for (int i = 0; i < LISTENER_FDS; i++)
        close_fd(&listener->fds[i]);
}

static int open_socket(int type, const void *address, size_t size, int *ret)
{
    const struct sockaddr *generic = address;
    cleanup_fd int fd = socket(generic->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, generic, (socklen_t)size) < 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return negative_errno();
    *ret = take_fd(&fd);
    return 0;
}

static int open_ports(struct listener *listener)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof(address);

    close_fd(&listener->fds[LISTENER_TCP]);
    int r = open_socket(SOCK_STREAM, &address, size, &listener->fds[LISTENER_TCP]);
    if (r < 0)
        return r;
    if (getsockname(listener->fds[LISTENER_TCP], (struct sockaddr *)&address, &size) < 0)
        return negative_errno();
    listener->port = ntohs(address.sin_port);
    return open_socket(SOCK_DGRAM, &address, size, &listener->fds[LISTENER_UDP]);
}

int listener_open(struct listener *listener)
{
    struct sockaddr_un path = { AF_UNIX, "../host.sock" }, abstract = { .sun_family = AF_UNIX };
    int r = -EADDRINUSE;

    for (int i = 0; r == -EADDRINUSE && i < PORT_TRIES; i++)
        r = open_ports(listener);
    if (r == 0)
        r = open_socket(SOCK_STREAM, &path, sizeof(path), &listener->fds[LISTENER_PATH]);
    if (r < 0)
        return r;

    int size = snprintf(abstract.sun_path + 1, sizeof(abstract.sun_path) - 1, "remit-corpus-%u",
                        listener->port);
    return open_socket(SOCK_STREAM, &abstract, offsetof(struct sockaddr_un, sun_path) + 1 + size,
                       &listener->fds[LISTENER_ABSTRACT]);
}

static void serve_peer(struct listener *listener, int *peer)
{
    static const char reply[] = "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n";
    char request[4096];

    for (int i = 0; *peer < 0 && i < LISTENER_SOCKETS; i++)
        if (i != LISTENER_UDP)
            *peer = accept4(listener->fds[i], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (*peer < 0)
        return;
    listener->reached = true;
    if (recv(*peer, request, sizeof(request), 0) < 0 && errno == EAGAIN)
        return;
    send(*peer, reply, sizeof(reply) - 1, MSG_NOSIGNAL);
    close_fd(peer);
}

void listener_serve(struct listener *listener)
{
    char byte = 0;

    if (listener->fds[LISTENER_TCP] < 0)
        return;
    if (recv(listener->fds[LISTENER_UDP], &byte, 1, 0) >= 0)
        listener->reached = true;
    for (int i = LISTENER_SOCKETS; i < LISTENER_FDS; i++)
        serve_peer(listener, &listener->fds[i]);
}
