#include "enforce/net/substitute.h"

int net_substitute_file(struct call *call, const struct object *object)
{
    (void)call;
    (void)object;
    return -ENOENT;
}
