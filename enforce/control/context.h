/* What every process of a run shares, and what each may ask of the warden. All are thread-safe. */
#pragma once

#include <stdatomic.h>

#include "audit/spool.h"
#include "compiler/policy.h"

/* In memory that the run's own processes map, and the agent cannot. Only the warden writes it. */
struct shared_labels {
    _Atomic uint32_t raised;  /* What decisions must go by. */
    _Atomic uint32_t settled; /* Those whose connections have been cut as well. */
};

struct context {
    struct policy *policy;
    struct spool *spool;
    const char *workspace;
    const char *tmpdir;
    const char *state_dir;
    char **environment; /* A confined process's. */
    struct shared_labels *labels;
    int labels_fd;
    int warden; /* Hangs up when the run is over: a helper then exits. */
    int notes;  /* Denials, for the closing summary. */
    int egress; /* struct egress's channel; negative if the policy needs no proxy. */
};

static inline uint32_t context_labels(const struct context *context)
{
    return context->labels->raised;
}

/*
 * Sets LABELS for the whole run, and records that CAUSE did. Returns once every connection that
 * they forbid has been cut; only then may the data be handed over. Cheap if they are already set.
 */
must_check int context_raise(const struct context *context, uint32_t labels,
                             const struct audit_event *cause);

/* Records EVENT as denied by RULE, and has it named in the summary. Returns -EACCES. */
int context_deny(const struct context *context, struct audit_event event, struct rule rule);

/*
 * Puts EVENT (its op, path, to, detail, pid and exe) to a person, and records the question and the
 * answer. Returns a descriptor that becomes readable when there is one; closing it withdraws the
 * question. The caller binds the approval to what it was asked about, and uses it once.
 */
must_check int context_ask(const struct context *context, const struct audit_event *event,
                           struct rule rule);

/* Blocks for the answer to QUESTION: true only if it was approved in time. */
must_check bool context_answer(int question);
