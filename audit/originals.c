#include "audit/originals.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "audit/entry.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#define MAGIC_SIZE (sizeof(ORIGINALS_MAGIC) - 1)
#define CHUNK_SIZE (64 << 10)

/* A file system shares blocks only between aligned ranges. Small files are not worth the gap. */
#define SHARED_BLOCK 4096
#define SHARED_SIZE_MIN (16 << 10)

struct pack_name {
    char text[sizeof(ORIGINALS_DIRECTORY "/") + RUN_ID_LENGTH];
};

static struct pack_name pack_name(const char *run)
{
    struct pack_name name;

    snprintf(name.text, sizeof(name.text), ORIGINALS_DIRECTORY "/%s", run);
    return name;
}

int originals_for_writing(const char *state_dir, const char *run)
{
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    char path[PATH_MAX], directory[PATH_MAX];

    int r = path_join(state_dir, pack_name(run).text, path);
    if (r == 0)
        r = or_errno(open(path, flags, 0600));
    if (r != -ENOENT)
        return r;
    r = path_join(state_dir, ORIGINALS_DIRECTORY, directory);
    if (r == 0)
        r = make_directories(directory, 0700);
    return r < 0 ? r : or_errno(open(path, flags, 0600));
}

int originals_for_reading(int state_fd, const char *run)
{
    char magic[MAGIC_SIZE];

    if (!run_id_is_valid(run))
        return -EINVAL;
    cleanup_fd int pack = openat(state_fd, pack_name(run).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    ssize_t size = pack < 0 ? -1 : pread(pack, magic, sizeof(magic), 0);
    if (size < 0)
        return negative_errno();
    if (size > 0 && (size != MAGIC_SIZE || memcmp(magic, ORIGINALS_MAGIC, MAGIC_SIZE) != 0))
        return -EBADMSG;
    return take_fd(&pack);
}

int originals_remove(int state_fd, const char *run, uint64_t *ret_bytes)
{
    struct stat status = { 0 };

    if (!run_id_is_valid(run))
        return -EINVAL;
    if ((fstatat(state_fd, pack_name(run).text, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
         unlinkat(state_fd, pack_name(run).text, 0) < 0) &&
        errno != ENOENT)
        return negative_errno();
    if (ret_bytes)
        *ret_bytes = (uint64_t)status.st_size;
    return status.st_size > 0;
}

void originals_remove_if_empty(int state_fd, const char *run)
{
    struct stat status;

    if (fstatat(state_fd, pack_name(run).text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_size == 0)
        unlinkat(state_fd, pack_name(run).text, 0);
}

static ssize_t copy_chunk(int from, off_t *from_offset, int to, off_t *to_offset, uint64_t left)
{
    char chunk[CHUNK_SIZE];
    ssize_t size = pread(from, chunk, left < sizeof(chunk) ? left : sizeof(chunk), *from_offset);

    if (size > 0)
        size = pwrite(to, chunk, (size_t)size, *to_offset);
    if (size > 0) {
        *from_offset += size;
        *to_offset += size;
    }
    return size;
}

/* Copies *SIZE bytes, or lowers it if FROM ends first. The kernel makes a reflink where it can. */
static int copy_range(int from, off_t from_offset, int to, off_t to_offset, uint64_t *size)
{
    bool by_kernel = true;
    uint64_t done = 0;

    while (done < *size) {
        ssize_t copied = by_kernel
                             ? copy_file_range(from, &from_offset, to, &to_offset, *size - done, 0)
                             : copy_chunk(from, &from_offset, to, &to_offset, *size - done);

        if (copied > 0)
            done += (uint64_t)copied;
        else if (by_kernel)
            by_kernel = false;
        else if (copied == 0)
            *size = done;
        else if (errno != EINTR)
            return negative_errno();
    }
    return 0;
}

/* OUT, which may be NULL, gets the bytes too. */
static int hash_range(int fd, uint64_t offset, uint64_t size, uint8_t ret[DIGEST_SIZE],
                      struct buf *out)
{
    char chunk[CHUNK_SIZE];
    struct digest hash;

    digest_begin(&hash);
    while (size > 0) {
        ssize_t got = pread(fd, chunk, size < sizeof(chunk) ? size : sizeof(chunk), (off_t)offset);

        if (got <= 0)
            return got < 0 ? negative_errno() : -EBADMSG;
        digest_add(&hash, chunk, (size_t)got);
        if (out)
            buf_add(out, chunk, (size_t)got);
        offset += (uint64_t)got;
        size -= (uint64_t)got;
    }
    digest_end(&hash, ret);
    return out ? buf_status(out) : 0;
}

/* With the lock, and the descriptor at END. The bytes are BYTES, or else those of FD. */
static int append_at(int pack, off_t end, int fd, const struct buf *bytes, uint64_t cap,
                     struct extent *extent)
{
    extent->offset = end > 0 ? (uint64_t)end : MAGIC_SIZE;
    if (!bytes && extent->size >= SHARED_SIZE_MIN)
        extent->offset = (extent->offset + SHARED_BLOCK - 1) / SHARED_BLOCK * SHARED_BLOCK;
    if (extent->size > 0 && (extent->size > cap || extent->offset > cap - extent->size))
        return -E2BIG;

    int r = end > 0 ? 0 : write_all(pack, ORIGINALS_MAGIC, MAGIC_SIZE);
    if (r == 0)
        r = bytes ? write_all(pack, bytes->data, bytes->size)
                  : copy_range(fd, 0, pack, (off_t)extent->offset, &extent->size);
    /* Give a full disk its room back, which the log needs. */
    if (r < 0 && ftruncate(pack, end) < 0)
        return negative_errno();
    return r;
}

static int append(int pack, int fd, const struct buf *bytes, uint64_t size, uint64_t cap,
                  struct extent *ret)
{
    struct extent extent = { .size = size };

    if (TEMP_FAILURE_RETRY(flock(pack, LOCK_EX)) < 0)
        return negative_errno();
    off_t end = lseek(pack, 0, SEEK_END);
    int r = end < 0 ? negative_errno() : append_at(pack, end, fd, bytes, cap, &extent);
    flock(pack, LOCK_UN);

    /* The copy is hashed, not the source, which someone outside the run may be writing. */
    if (r == 0)
        r = hash_range(pack, extent.offset, extent.size, extent.sha256, NULL);
    if (r == 0)
        *ret = extent;
    return r;
}

int originals_add_file(int pack, int fd, uint64_t cap, struct extent *ret)
{
    struct stat status;

    return fstat(fd, &status) < 0 ? negative_errno()
                                  : append(pack, fd, NULL, (uint64_t)status.st_size, cap, ret);
}

int originals_add_bytes(int pack, const struct buf *bytes, struct extent *ret)
{
    return bytes->failed ? -ENOMEM : append(pack, -1, bytes, bytes->size, UINT64_MAX, ret);
}

static int check_range(int fd, uint64_t offset, const struct extent *extent, struct buf *out)
{
    uint8_t found[DIGEST_SIZE];
    int r = hash_range(fd, offset, extent->size, found, out);

    return r < 0 ? r : memcmp(found, extent->sha256, DIGEST_SIZE) == 0 ? 0 : -EBADMSG;
}

int originals_check(int pack, const struct extent *extent)
{
    return check_range(pack, extent->offset, extent, NULL);
}

int originals_read(int pack, const struct extent *extent, struct buf *out)
{
    return check_range(pack, extent->offset, extent, out);
}

int originals_copy(int pack, const struct extent *extent, int fd)
{
    uint64_t size = extent->size;
    int r = copy_range(pack, (off_t)extent->offset, fd, 0, &size);

    return r < 0 ? r : check_range(fd, 0, extent, NULL);
}

static const char *find_prefixed(const struct entry *entry, const char *prefix, const char *name)
{
    char whole[FIELD_NAME_MAX + 1];

    snprintf(whole, sizeof(whole), "%s%s", prefix, name);
    return entry_find(entry, whole);
}

int extent_parse(const struct entry *entry, const char *prefix, struct extent *ret)
{
    const char *offset = find_prefixed(entry, prefix, "offset");
    const char *size = find_prefixed(entry, prefix, "size");
    const char *sha256 = find_prefixed(entry, prefix, "sha256");
    struct extent extent = { 0 };

    if (offset &&
        (!size || !sha256 || strlen(sha256) != (size_t)2 * DIGEST_SIZE ||
         text_to_u64(offset, &extent.offset) < 0 || extent.offset > INT64_MAX ||
         text_to_u64(size, &extent.size) < 0 ||
         sodium_hex2bin(extent.sha256, DIGEST_SIZE, sha256, strlen(sha256), NULL, NULL, NULL) < 0))
        return -EBADMSG;
    *ret = extent;
    return 0;
}
