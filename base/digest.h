/* SHA-256 of files. */
#pragma once

#include <sodium.h>

#include "base/proc.h"

#define DIGEST_SIZE crypto_hash_sha256_BYTES

/*
 * Adds up to LIMIT bytes of FD, from *OFFSET, to HASH, and moves *OFFSET on. 1 at the end of the
 * file, 0 if there is more, or a negative errno.
 */
must_check int digest_slice(int fd, uint64_t *offset, uint64_t limit,
                            crypto_hash_sha256_state *hash);

/* FD may be O_PATH, and must be a regular file. */
must_check int digest_object(const struct proc *proc, int fd, uint8_t ret[DIGEST_SIZE]);
