#include "enforce/egress/egress.h"

#include "base/message.h"

int egress_start(const struct context *context, const char *const *pinned_hosts, struct egress *ret,
                 struct diag *diag)
{
    (void)context;
    if (pinned_hosts && pinned_hosts[0])
        return diag_error(diag, -EOPNOTSUPP, "--add-host needs the egress proxy");
    *ret = (struct egress){ .channel = -1, .cutter = -1 };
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
