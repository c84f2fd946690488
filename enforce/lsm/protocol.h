/*
 * What passes between a run and remit-lsm, the one process that stays root. It starts with the
 * channel as its standard input, and removes the run's cgroup and programs when that closes.
 *
 *   supervisor  a message that carries a file of flat tables, and perhaps a parent cgroup
 *   remit-lsm   a reply that carries the ring and the `serve` program
 *   agent       a message that carries a socket of its own making, which proves its PID
 *   remit-lsm   a reply, once the agent is in the cgroup
 */
#pragma once

#include <stdint.h>

#define LSM_PROGRAM "remit-lsm"

enum {
    LSM_FD_RING,
    LSM_FD_SERVE,
    LSM_FD_COUNT
};

struct lsm_reply {
    int32_t error;
    char lines[4092]; /* Of a struct diag. */
};
