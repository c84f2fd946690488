/*
 * What passes between a run and remit-lsm, the one process that stays root. It starts with the
 * channel as its standard input, and removes the run's cgroup and programs when that closes.
 * Orders come in the order of their types, and each from LSM_LOAD on gets a reply.
 */
#pragma once

#include <stdint.h>

#define LSM_PROGRAM "remit-lsm"

enum lsm_order_type {
    LSM_VIEW,  /* Sent while the supervisor is root. It may carry the run's mount namespace. */
    LSM_LOAD,  /* Carries a file of flat tables, and perhaps a parent cgroup. */
    LSM_COVER, /* Any number, from the broker. Carries a file and its substitute, or nothing. */
    LSM_ADMIT, /* Once, from the agent. Carries a socket of its own making, which proves its PID. */
};

struct lsm_order {
    uint8_t type;
    uint8_t keeps_view; /* For LSM_LOAD. */
    uint8_t slot;       /* For LSM_COVER, whose reply carries the new mount. */
};
#define LSM_ORDER_FDS 2

/* What the reply to LSM_LOAD carries. */
enum {
    LSM_FD_RING,
    LSM_FD_LABELS,
    LSM_FD_SERVE,
    LSM_FD_COUNT
};

struct lsm_reply {
    int32_t error;
    char lines[4092]; /* Of a struct diag. */
};
