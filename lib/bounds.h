/* The library's limits. */
#pragma once

/* Descriptors that a command can be given; then EINVAL. */
#define RUN_FDS_MAX 256

/* A struct that says it is larger was not initialised; E2BIG. */
#define STRUCT_BYTES_MAX 4096

/* How long a revoked run gets to finish its records; then its supervisor is killed. */
#define STOP_GRACE_MS 15000

/* Records that a reader holds at once. */
#define RECORDS_PER_PAGE 256
