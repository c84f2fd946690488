/*
 * What `keep` saves. $REMIT_HOME/originals/RUN is one file for each run: ORIGINALS_MAGIC, then
 * runs of bytes that only the run's `keep` records locate. A run that saved none leaves no file.
 *
 * A `keep` record comes before the change that it is for, and has these fields:
 *
 *   path             The name that the object has at that moment; renames may have gone before.
 *   type             file, directory, symlink, fifo, socket or device.
 *   mode             In octal.
 *   uid, gid, mtime  The last as SECONDS.NANOSECONDS.
 *   inode, links     Device, number and birth time; and how many names it has.
 *   sha256, size,    A file's contents or a link's target, and where they lie. Absent if the
 *   offset           change leaves them alone, as chmod and most renames do.
 *   xattrs_sha256, xattrs_size, xattrs_offset
 *                    The same for its extended attributes, if it has any.
 *   readable         "no" for a file that the policy does not let the run read unasked.
 *   detail           KEEP_PAST_CAP, if the contents were wanted and did not fit.
 *
 * An object may have several. The first holds its original attributes, and the first with a
 * sha256 or that detail tells of its original contents. What the run created needs none: instead,
 * any record's field `kept` says which of its names are under `keep`, as path, to or both.
 */
#pragma once

#include "base/buf.h"
#include "base/digest.h"

#define ORIGINALS_DIRECTORY "originals"
#define ORIGINALS_MAGIC "remit-originals-v1\n"
#define KEEP_PAST_CAP "past the cap"

struct entry;

/* A run of bytes among the originals. OFFSET is zero if there is none. */
struct extent {
    uint64_t offset;
    uint64_t size;
    uint8_t sha256[DIGEST_SIZE];
};

/* STATE_FD is remit's state directory, such as a store's dir_fd. */

/* 1 if RUN's originals were removed, 0 if it had none. RET_BYTES may be NULL. */
must_check int originals_remove(int state_fd, const char *run, uint64_t *ret_bytes);

/* Only once nothing can write to them. A failure costs an empty file. */
void originals_remove_if_empty(int state_fd, const char *run);

/* Each returns a descriptor of RUN's whole file, which is called a pack below. */
must_check int originals_for_writing(const char *state_dir, const char *run);
must_check int originals_for_reading(int state_fd, const char *run);

/* Append to PACK, beside others that have it open. -E2BIG: it would pass CAP bytes. */
must_check int originals_add_file(int pack, int fd, uint64_t cap, struct extent *ret);
must_check int originals_add_bytes(int pack, const struct buf *bytes, struct extent *ret);

/* These give -EBADMSG unless the bytes match the extent's digest. FD is empty, and readable. */
must_check int originals_check(int pack, const struct extent *extent);
must_check int originals_copy(int pack, const struct extent *extent, int fd);
must_check int originals_read(int pack, const struct extent *extent, struct buf *out);

/* Reads ENTRY's fields sha256, size and offset, each with PREFIX before its name. -EBADMSG. */
must_check int extent_parse(const struct entry *entry, const char *prefix, struct extent *ret);
