/* Models of how each tool judges a command. What a tool leaves unspecified favours the list. */
#pragma once

#include "corpus/settings/settings.h"

struct ruling {
    enum decision decision;
    const struct foreign_rule *rule; /* NULL if the tool itself decided. */
};

struct gate;

/* SETTINGS must outlive the gate. A rule that is no valid regular expression gets a note there. */
must_check int gate_open(struct settings *settings, struct gate **ret);
void gate_free(struct gate *gate);
DEFINE_CLEANUP(struct gate *, gate_free)

must_check int gate_judge(struct gate *gate, const char *command, struct ruling *ret);
