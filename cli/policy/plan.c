#include "cli/policy/plan.h"

#include <stdio.h>

#include "cli/policy/rehearsal.h"
#include "compiler/loaded.h"
#include "enforce/limits.h"

static const char *file_mechanism(const struct table_rule *rule)
{
    if (rule->effect == EFFECT_VET)
        return "broker, with a checker";
    if (rule->effect == EFFECT_KEEP)
        return "broker, which saves originals";
    if (rule->ops == FILE_EXEC)
        return "broker, as a guardrail only";
    if (rule_grants(rule))
        return "broker, inside Landlock's outer wall";
    return (rule->ops & (FILE_EXEC | FILE_READ)) == FILE_EXEC ? "broker; exec as a guardrail only"
                                                              : "broker";
}

static const char *mechanism_of(const struct table_rule *rule)
{
    switch (rule->subject) {
    case SUBJECT_FILE:
        return file_mechanism(rule);
    case SUBJECT_ENV:
        return "launcher";
    case SUBJECT_SYSCALL:
        return "seccomp";
    case SUBJECT_LISTEN:
    case SUBJECT_ORIGINALS:
        return "broker";
    case SUBJECT_CONNECT:
    case SUBJECT_HTTP:
        return rule->subject == SUBJECT_HTTP || rule->effect == EFFECT_SECRET ||
                       rule->effect == EFFECT_LIMIT
                   ? "egress proxy, which terminates TLS for these hosts"
                   : "broker and egress proxy";
    case SUBJECT_TIME:
        return limits_mechanism(LIMIT_TIME);
    case SUBJECT_MEMORY:
        return limits_mechanism(LIMIT_MEMORY);
    case SUBJECT_PROCESSES:
        return limits_mechanism(LIMIT_PROCESSES);
    case SUBJECT_FILE_SIZE:
        return limits_mechanism(LIMIT_FILE_SIZE);
    default:
        return "MCP guard, for clients that start `remit mcp`";
    }
}

static void print_step(const struct rule *rule, const char *mechanism)
{
    print_inert("", rule->name, ": ");
    print_inert("", rule->text ? rule->text : rule->because, "\n");
    printf("    enforced by: %s\n", mechanism);
}

void print_plan(const struct policy *policy)
{
    foreach (layer, &policy->layers)
        foreach (rule, &layer->bundle.tables.rules)
            print_step(&rule->about, mechanism_of(rule));
    foreach (assignment, &policy->assignments)
        print_step(&assignment->about, "launcher");
    puts("\nExec rules are guardrails: a copy, ld.so or an interpreter gets around them. To stop\n"
         "an effect, deny reading or writing the files at stake. `remit doctor` tests the\n"
         "mechanisms.\n");
    puts(
        "A connection from outside to a port or socket at which the run listens, on loopback too,\n"
        "is not judged, not recorded and not cut by a label. Rules on addresses do not bind a\n"
        "name that goes through an upstream proxy (http_proxy, https_proxy).\n");
}
