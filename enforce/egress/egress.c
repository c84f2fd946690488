#include "enforce/egress/egress.h"

#include <fcntl.h>
#include <string.h>

#include "base/message.h"
#include "enforce/control/helper.h"
#include "enforce/egress/pin.h"
#include "enforce/egress/protocol.h"

/* TEXT is strings, each closed by a NUL. */
static char **split_variables(const char *text, size_t size)
{
    size_t count = 0;

    for (size_t i = 0; i < size; i++)
        count += text[i] == '\0';
    char **vector = calloc(1, (count + 1) * sizeof(*vector) + size);
    if (!vector)
        return NULL;
    char *next = memcpy(vector + count + 1, text, size);
    for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
        vector[i] = next;
    return vector;
}

static int await_greeting(int cutter, char ***ret_environment, struct diag *diag)
{
    char greeting[GREETING_BYTES_MAX];
    int size = message_receive(cutter, greeting, sizeof(greeting), NULL, 0);

    if (size < 0)
        return diag_errno(diag, size, "the egress proxy did not start");
    if (greeting[0] != GREETING_READY) {
        buf_add(&diag->text, greeting + 1, (size_t)size - 1);
        diag->errors++;
        return -EINVAL;
    }
    *ret_environment = split_variables(greeting + 1, (size_t)size - 1);
    return *ret_environment ? 0 : diag_errno(diag, -ENOMEM, "cannot start the egress proxy");
}

static pid_t spawn_proxy(const struct context *context, const char *const *pinned_hosts,
                         int *ret_channel, int *ret_cutter, struct diag *diag)
{
    cleanup_fd int null = or_errno(open("/dev/null", O_RDWR | O_CLOEXEC));
    cleanup_fd int channel = -1, cutter = -1;

    int r = null < 0 ? null : message_pair(ret_channel, &channel);
    if (r == 0)
        r = message_pair(ret_cutter, &cutter);
    if (r < 0)
        return diag_errno(diag, r, "cannot start the egress proxy");

    struct helper_plan plan = {
        .program = "remit-egress",
        .arguments = pinned_hosts,
        .standard_fds = (const int[]){ null, null, STDERR_FILENO },
        .fds = (const int[]){ [PROXY_CHANNEL] = channel, [PROXY_CUTTER] = cutter },
        .fd_count = PROXY_FD_COUNT,
    };
    return helper_spawn(context, &plan, diag);
}

int egress_start(const struct context *context, const char *const *pinned_hosts, struct egress *ret,
                 struct diag *diag)
{
    cleanup_fd int channel = -1, cutter = -1;
    char **environment = NULL;
    size_t secret_count = 0;
    struct pin pin;
    pid_t pid = 0;

    for (size_t i = 0; pinned_hosts && pinned_hosts[i]; i++)
        if (pin_parse(pinned_hosts[i], &pin, diag) < 0)
            return -EINVAL;
    policy_secrets(context->policy, &secret_count);
    if (policy_needs_proxy(context->policy) || secret_count > 0) {
        pid = spawn_proxy(context, pinned_hosts, &channel, &cutter, diag);
        int r = pid < 0 ? pid : await_greeting(cutter, &environment, diag);
        if (r < 0)
            return r;
    }
    *ret = (struct egress){ pid, take_fd(&channel), take_fd(&cutter), environment };
    return 0;
}

int egress_cut(int cutter)
{
    char token = 0;

    if (cutter < 0)
        return 0;
    int r = message_send(cutter, &token, sizeof(token), NULL, 0);
    if (r == 0)
        r = message_receive(cutter, &token, sizeof(token), NULL, 0);
    return r < 0 ? r : 0;
}
