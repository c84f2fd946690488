#include "base/digest.h"

#include <fcntl.h>

#ifdef HAVE_NETTLE

void digest_begin(struct digest *digest)
{
    sha256_init(&digest->state);
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    sha256_update(&digest->state, size, bytes);
}

void digest_end(struct digest *digest, uint8_t ret[DIGEST_SIZE])
{
    sha256_digest(&digest->state, DIGEST_SIZE, ret);
}

#else

void digest_begin(struct digest *digest)
{
    crypto_hash_sha256_init(&digest->state);
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    crypto_hash_sha256_update(&digest->state, bytes, size);
}

void digest_end(struct digest *digest, uint8_t ret[DIGEST_SIZE])
{
    crypto_hash_sha256_final(&digest->state, ret);
}

#endif

int digest_slice(int fd, uint64_t *offset, uint64_t limit, struct digest *hash)
{
    unsigned char chunk[64 << 10];

    for (uint64_t done = 0; done < limit;) {
        ssize_t size = pread(fd, chunk, sizeof(chunk), (off_t)*offset);

        if (size <= 0)
            return size < 0 ? negative_errno() : 1;
        digest_add(hash, chunk, (size_t)size);
        *offset += (uint64_t)size;
        done += (uint64_t)size;
    }
    return 0;
}

int digest_object(const struct proc *proc, int fd, uint8_t ret[DIGEST_SIZE])
{
    cleanup_fd int reader = proc_reopen(proc, fd, O_RDONLY | O_NONBLOCK);
    struct digest hash;
    uint64_t offset = 0;

    digest_begin(&hash);
    int r = reader < 0 ? reader : digest_slice(reader, &offset, UINT64_MAX, &hash);
    if (r < 0)
        return r;
    digest_end(&hash, ret);
    return 0;
}
