/* A verdict on an address can only change where a range starts or ends. */
#include <arpa/inet.h>

#include "base/array.h"
#include "base/set.h"
#include "compiler/diff/spaces.h"

#define IPV4_BYTES 4

typedef LIST(struct net_address) address_list;

/* The first make good examples. The rest are the edges of what has a meaning of its own. */
static const char *const landmarks[] = {
    "192.0.2.1", "10.0.0.1",  "127.0.0.1", "2001:db8::1", "fd00::1",         "::1",
    "0.0.0.0",   "0.0.0.1",   "127.0.0.0", "127.0.0.2",   "128.0.0.0",       "::",
    "::2",       "::1:0:0:0", "2000::",    "4000::",      "64:ff9b::",       "64:ff9b::1:0:0",
    "2001::",    "2001:1::",  "2002::",    "2003::",      "255.255.255.255",
};

static struct net_address neighbour(struct net_address address, int direction)
{
    for (size_t i = sizeof(address.bytes); i-- > 0;) {
        address.bytes[i] = (uint8_t)(address.bytes[i] + direction);
        if (address.bytes[i] != (direction > 0 ? 0 : UINT8_MAX))
            break;
    }
    return address;
}

static void add_edges(address_list *list, const struct net_range *range, struct arena *arena)
{
    struct net_address last = range->address;

    for (unsigned bit = range->bits; bit < ADDRESS_BITS; bit++)
        last.bytes[bit / 8] |= 0x80 >> bit % 8;
    list_add(arena, list, neighbour(range->address, 1));
    list_add(arena, list, range->address);
    list_add(arena, list, last);
    list_add(arena, list, neighbour(last, 1));
    list_add(arena, list, neighbour(range->address, -1));
}

static struct net_address ipv4(uint32_t number)
{
    return net_address_from_ipv4((struct in_addr){ htonl(number) });
}

static bool is_public(uint32_t number)
{
    struct net_address address = ipv4(number);

    return net_address_is_public(&address);
}

/* Each range that is not public holds the start of a /16. */
static void add_public_edges(address_list *list, struct arena *arena)
{
    bool was_public = is_public(0);

    for (uint32_t block = 1; block <= UINT16_MAX; block++) {
        uint32_t low = (block - 1) << 16, high = block << 16;

        if (is_public(high) == was_public)
            continue;
        while (high - low > 1) {
            uint32_t middle = low + (high - low) / 2;

            *(is_public(middle) == was_public ? &low : &high) = middle;
        }
        list_add(arena, list, ipv4(high));
        was_public = !was_public;
    }
}

/* If OUTER embeds an IPv4 address, puts INNER in its place. */
static bool embed(struct net_address *outer, const struct net_address *inner)
{
    static const struct {
        size_t offset;
        uint8_t mask;
    } layouts[] = { { 12, 0 }, { 2, 0 }, { 12, 0xff } };

    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        struct net_address trial = *outer;

        for (size_t j = 0; j < IPV4_BYTES; j++)
            trial.bytes[layouts[i].offset + j] =
                inner->bytes[IPV4_PREFIX_BITS / 8 + j] ^ layouts[i].mask;

        struct net_address reached = net_address_reached(&trial);
        if (memcmp(&reached, inner, sizeof(reached)) == 0) {
            *outer = trial;
            return true;
        }
    }
    return false;
}

/* Keeps ADDRESS, unless it fares like one that was kept. */
static int keep(struct network_space *space, struct set *seen, const struct net_address *address)
{
    cleanup_buf struct buf key = { 0 };

    buf_printf(&key, "%d%d%d", net_address_is_public(address), net_address_is_loopback(address),
               net_address_is_unspecified(address));
    foreach (place, &space->places)
        if ((*place)->type == PLACE_RANGE || (*place)->type == PLACE_LOCALHOST)
            buf_add_char(&key, (char)(place_has_address(*place, address, false) +
                                      place_has_address(*place, address, true)));

    int r = key.failed ? -ENOMEM : set_add(seen, key.data, key.size);
    if (r > 0)
        list_add(space->search->arena, &space->addresses, *address);
    return r < 0 ? r : search_spend(space->search, key.size * STEPS_PER_PATTERN);
}

static int keep_embeddings(struct network_space *space, struct set *seen, struct net_address outer,
                           const address_list *edges)
{
    int r = search_spend(space->search, edges->count * STEPS_PER_PATTERN);

    foreach (inner, edges)
        if (r == 0 && net_address_is_ipv4(inner) && embed(&outer, inner))
            r = keep(space, seen, &outer);
    return r;
}

int network_space_find_addresses(struct network_space *space)
{
    struct arena *arena = space->search->arena;
    cleanup(set_free) struct set seen = { 0 };
    address_list edges = { 0 };
    struct net_address address;
    int r = 0;

    for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++)
        if (net_address_parse(landmarks[i], &address) == 0)
            list_add(arena, &edges, address);
    foreach (place, &space->places)
        if ((*place)->type == PLACE_RANGE)
            add_edges(&edges, &(*place)->range, arena);
    add_public_edges(&edges, arena);
    foreach (edge, &edges)
        if (r == 0)
            r = keep(space, &seen, edge);
    foreach (edge, &edges)
        if (r == 0 && !net_address_is_ipv4(edge))
            r = keep_embeddings(space, &seen, *edge, &edges);
    return r;
}
