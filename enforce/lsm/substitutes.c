#include "enforce/lsm/substitutes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/text.h"
#include "compiler/network.h"
#include "enforce/egress/bounds.h"
#include "enforce/net/substitute.h"

#define BLANKS " \t\r"

/* Given the first word of a line and one of the others. */
typedef bool word_test(const struct policy *policy, const char *first, const char *word);

static bool has_word(const char *path, word_test *test, const struct policy *policy)
{
    cleanup_buf struct buf text = { 0 };

    if (read_file_at(AT_FDCWD, path, SETTINGS_FILE_BYTES_MAX, &text) < 0)
        return false;
    for (char *lines = text.data, *line, *rest = NULL; (line = strsep(&lines, "\n"));) {
        line[strcspn(line, "#")] = '\0';

        const char *first = strtok_r(line, BLANKS, &rest);
        for (const char *word; first && (word = strtok_r(NULL, BLANKS, &rest));)
            if (test(policy, first, word))
                return true;
    }
    return false;
}

/* Every machine has the names that are passed over here, and "*" allows them all. */
static bool is_allowed_name(const struct policy *policy, const char *address, const char *name)
{
    struct utsname machine = { 0 };

    (void)address;
    uname(&machine);
    return !str_after(name, "localhost") && !str_after(name, "ip6-") &&
           !str_equal(name, machine.nodename) &&
           policy_decide_lookup(policy, name, 0, NULL) != VERDICT_DENY;
}

/* As in Kubernetes. Each name would be tried under the search list first, and logged as denied. */
static bool searches_first(const struct policy *policy, const char *key, const char *option)
{
    const char *dots = str_after(option, "ndots:");

    (void)policy;
    return str_equal(key, "options") && dots && !str_equal(dots, "0") && !str_equal(dots, "1");
}

/* Such a module would ask a service outside the run, and be logged as denied. */
static bool asks_a_service(const struct policy *policy, const char *database, const char *source)
{
    (void)policy;
    return str_equal(database, "hosts:") && str_equal(source, "resolve");
}

static bool is_stub(const struct policy *policy, const char *key, const char *address)
{
    (void)policy;
    return str_equal(key, "nameserver") && str_equal(address, STUB_ADDRESS);
}

/* musl and c-ares drop a reply unless it comes from the address that they asked. */
static bool is_other_server(const struct policy *policy, const char *key, const char *address)
{
    return str_equal(key, "nameserver") && !is_stub(policy, key, address);
}

static bool lookups_would_miss(const struct policy *policy)
{
    return !has_word("/etc/resolv.conf", is_stub, policy) ||
           has_word("/etc/resolv.conf", is_other_server, policy) ||
           has_word("/etc/resolv.conf", searches_first, policy) ||
           has_word("/etc/hosts", is_allowed_name, policy) ||
           has_word("/etc/nsswitch.conf", asks_a_service, policy);
}

bool substitutes_are_needed(const struct policy *policy)
{
    return policy_needs_proxy(policy) && (policy_inspects(policy) || lookups_would_miss(policy));
}
