/* One rule of another tool, as statements of a policy. */
#pragma once

#include "corpus/import/import.h"

struct translation {
    enum fate fate;
    const char *reason;
    string_list statements;
    bool keeps_files;      /* Only what the run made may be deleted. */
    bool keeps_attributes; /* The same for modes, owners and times. */
};

struct translation translate_rule(const struct settings *settings, const struct foreign_rule *rule);

/* RULE denies a command, or asks about one. */
struct translation translate_command(struct arena *arena, const struct foreign_rule *rule);

struct translation translation_of(struct arena *arena, enum fate fate, const char *reason,
                                  const char *statement);

/* A name with wildcards, as part of a pattern. */
const char *pattern_from_name(struct arena *arena, const char *name);

/* A path from a rule's `globs` as a quoted pattern, or NULL. BENEATH adds all that is under it. */
const char *pattern_from_path(struct arena *arena, const char *glob, bool beneath);
