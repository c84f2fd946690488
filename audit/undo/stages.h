/* What the stages of an undo share. */
#pragma once

#include "audit/undo/change.h"
#include "audit/undo/undo.h"

/* A change that was recorded just before a crash, and that the disk shows not to have happened. */
struct retraction {
    char *path; /* NULL if there is none. */
    enum change_op op;
    int32_t pid;
};

struct report_line;

/* Starts the names under which undo builds a copy, or sets something aside. */
#define TEMPORARY_PREFIX ".remit-undo-"

struct undo {
    const struct undo_request *request;
    struct store *store;
    struct proc proc;
    struct model model;

    /* Of the run */
    char *workspace, *tmpdir;
    uint64_t end_time; /* No write of its own is later. */
    int pack;          /* Or why its originals cannot be opened. */
    char earlier_undo[RUN_ID_LENGTH + 1];
    struct retraction retraction;

    /* Of this undo; opened at its first step. */
    struct spool *journal;
    int journal_pack;

    struct report_line *lines;
    size_t line_count, line_capacity;
};

static inline bool is_after_run(const struct undo *undo, struct statx_timestamp time)
{
    const int64_t second = 1000000000, end = (int64_t)undo->end_time;

    return time.tv_sec != end / second ? time.tv_sec > end / second : time.tv_nsec > end % second;
}

/* Replays the run, and each undo of it so far. Describes its failure. */
must_check int history_load(struct undo *undo);

/* Notes on each slot and node how the disk differs from the model, and what originals there are. */
must_check int survey_disk(struct undo *undo);
void survey_originals(struct undo *undo);

/* Marks what is to be put back; then, what cannot be. The second may be repeated. */
void plan_scope(struct model *model);
void plan_obstacles(struct model *model);

/* Holds back what would leave a git repository half undone. */
void repositories_protect(struct undo *undo);

/* Carries the plan out. A step that fails leaves its problem on the slot or node. */
must_check int restore_all(struct undo *undo);

/* Comes before restore_all, while the model still tells what differs. */
must_check int report_gather(struct undo *undo);

/* Adds what is stuck at a temporary name; those are the slots from FIRST_SLOT on. */
must_check int report_gather_failures(struct undo *undo, size_t first_slot);
void report_free(struct undo *undo);

/* True if something under `keep` stays as it is. */
bool report_write(const struct undo *undo, struct buf *out);
