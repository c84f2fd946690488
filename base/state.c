#include "base/state.h"

#include <pwd.h>
#include <stdio.h>

#include "base/path.h"

static int join(const char *directory, const char *name, char ret[PATH_MAX], struct diag *diag)
{
    int r = path_join(directory, name, ret);

    return r < 0 ? diag_errno(diag, r, "cannot use %s", directory) : 0;
}

int home_directory(char ret[PATH_MAX], struct diag *diag)
{
    const char *home = getenv("HOME");
    struct passwd entry, *found = NULL;
    char strings[4096];

    if (!home || !*home) {
        if (getpwuid_r(getuid(), &entry, strings, sizeof(strings), &found) != 0 || !found)
            return diag_error(diag, -ENOENT, "cannot find your home directory: set HOME");
        home = found->pw_dir;
    }
    if (home[0] != '/')
        return diag_error(diag, -EINVAL, "HOME must be an absolute path, not \"%s\"", home);
    if (snprintf(ret, PATH_MAX, "%s", home) >= PATH_MAX)
        return diag_errno(diag, -ENAMETOOLONG, "cannot use HOME");
    return 0;
}

int state_default_directory(char ret[PATH_MAX], struct diag *diag)
{
    const char *state = getenv("XDG_STATE_HOME");

    /* The XDG specification says to ignore a relative value. */
    if (state && state[0] == '/')
        return join(state, "remit", ret, diag);

    int r = home_directory(ret, diag);
    return r < 0 ? r : join(ret, ".local/state/remit", ret, diag);
}

int state_directory(char ret[PATH_MAX], struct diag *diag)
{
    const char *named = getenv("REMIT_HOME");

    if (!named || !*named)
        return state_default_directory(ret, diag);
    if (named[0] == '/')
        return join("/", named + 1, ret, diag);
    if (!getcwd(ret, PATH_MAX))
        return diag_errno(diag, negative_errno(), "cannot resolve REMIT_HOME");
    return join(ret, named, ret, diag);
}
