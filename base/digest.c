#include "base/digest.h"

#include <fcntl.h>

int digest_slice(int fd, uint64_t *offset, uint64_t limit, crypto_hash_sha256_state *hash)
{
    unsigned char chunk[64 << 10];

    for (uint64_t done = 0; done < limit;) {
        ssize_t size = pread(fd, chunk, sizeof(chunk), (off_t)*offset);

        if (size <= 0)
            return size < 0 ? negative_errno() : 1;
        crypto_hash_sha256_update(hash, chunk, (size_t)size);
        *offset += (uint64_t)size;
        done += (uint64_t)size;
    }
    return 0;
}

int digest_object(const struct proc *proc, int fd, uint8_t ret[DIGEST_SIZE])
{
    cleanup_fd int reader = proc_reopen(proc, fd, O_RDONLY | O_NONBLOCK);
    crypto_hash_sha256_state hash;
    uint64_t offset = 0;

    crypto_hash_sha256_init(&hash);
    int r = reader < 0 ? reader : digest_slice(reader, &offset, UINT64_MAX, &hash);
    return r < 0 ? r : crypto_hash_sha256_final(&hash, ret);
}
