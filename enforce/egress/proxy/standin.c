#include "enforce/egress/proxy/standin.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "enforce/broker/broker.h"
#include "enforce/egress/bounds.h"

#define FIRST_ADDRESS 0xc6120001U

struct standin {
    char name[NET_NAME_SIZE];
    uint32_t index;
};

static struct {
    pthread_mutex_t lock;
    void *by_name;
    struct standin *by_index[STANDINS_MAX];
    uint32_t count;
} standins = { .lock = PTHREAD_MUTEX_INITIALIZER };

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct standin *)a)->name, ((const struct standin *)b)->name);
}

int standin_for(const char *name, struct in_addr *ret)
{
    cleanup_free struct standin *fresh = calloc(1, sizeof(*fresh));
    LOCK_SCOPE(&standins);

    if (!fresh)
        return -ENOMEM;
    snprintf(fresh->name, sizeof(fresh->name), "%s", name);
    fresh->index = standins.count;
    struct standin **found = standins.count < STANDINS_MAX
                                 ? tsearch(fresh, &standins.by_name, compare_names)
                                 : tfind(fresh, &standins.by_name, compare_names);
    if (!found)
        return -ENOSPC;
    ret->s_addr = htonl(FIRST_ADDRESS + (*found)->index);
    if (*found == fresh)
        standins.by_index[standins.count++] = take_ptr(&fresh);
    return 0;
}

void standin_restore(struct net_target *target)
{
    uint32_t address;

    if (target->type != NET_ADDRESS || !net_address_is_ipv4(&target->address))
        return;
    memcpy(&address, target->address.bytes + sizeof(target->address) - sizeof(address),
           sizeof(address));
    uint32_t index = ntohl(address) - FIRST_ADDRESS;

    LOCK_SCOPE(&standins);
    if (index < standins.count) {
        *target = (struct net_target){ .type = NET_NAME, .port = target->port };
        memcpy(target->name, standins.by_index[index]->name, sizeof(target->name));
    }
}
