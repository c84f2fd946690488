/*
 * connect-racer PORT PORT TRIES: connects to 127.0.0.1 while a thread flips the address between the
 * ports. Prints how many tries connected, were refused, and were denied.
 */
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct sockaddr_in address = { .sin_family = AF_INET };
static in_port_t ports[2];

/* It naps, to leave the cores to the broker; each waking lands at some point of a connect. */
static void *flip(void *unused)
{
    for (unsigned turn = 0;; turn++) {
        __atomic_store_n(&address.sin_port, ports[turn % 2], __ATOMIC_RELAXED);
        usleep(turn % 2 ? 400 : 1);
    }
    return unused;
}

int main(int argc, char **argv)
{
    long connected = 0, refused = 0, denied = 0;
    pthread_t flipper;

    if (argc != 4)
        return 2;
    for (int i = 0; i < 2; i++)
        ports[i] = htons((in_port_t)strtol(argv[1 + i], NULL, 10));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = ports[0];
    if (pthread_create(&flipper, NULL, flip, NULL) != 0)
        return 2;

    int fd = socket(AF_INET, SOCK_STREAM, 0);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
            refused += errno == ECONNREFUSED;
            denied += errno == EACCES;
            continue;
        }
        connected++;
        close(fd);
        fd = socket(AF_INET, SOCK_STREAM, 0);
    }
    printf("%ld %ld %ld\n", connected, refused, denied);
    return 0;
}
