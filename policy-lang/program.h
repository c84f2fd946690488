/* A policy's file together with every file and preset that it uses. */
#pragma once

#include <sys/stat.h>

#include "policy-lang/embedded.h"
#include "policy-lang/syntax.h"

/* The bytes behind a name that was given to -p or to `use`. */
struct policy_file {
    const char *path;
    const char *bytes; /* Followed by a NUL. */
    size_t size;
    bool is_preset;
    struct stat status; /* Zero for a preset. */
};

/* A preset's name means the preset, whatever lies in the current directory. */
must_check int policy_file_read(const char *name, size_t limit, struct arena *arena,
                                struct policy_file *ret, struct diag *diag);

/* Read and parsed once, however often it is used. */
struct document {
    struct policy_file file;
    struct source source;
    struct syntax syntax;
    LIST(const struct statement *) constants;
};

/* One use of a document. The units after it, up to END, are those that it brings in. */
struct unit {
    const struct document *document;
    const struct statement *use; /* NULL for the first unit. */
    size_t parent;
    size_t end;
    unsigned depth;
};

struct program {
    struct report report;
    const char *home; /* For `use "~/..."`; may be NULL. */
    LIST(struct document *) documents;
    LIST(struct unit) units;
    LIST(struct policy_file) files; /* Under every name by which each was reached. */
    size_t expanded_bytes;          /* See expand_charge. */
};

/* Fills PROGRAM, whose report has its arena. Errors go to that report. */
void program_load(struct program *program, const struct policy_file *file);
