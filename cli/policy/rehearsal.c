#include "cli/policy/rehearsal.h"

#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/state.h"
#include "base/text.h"

/* Each run has a new directory; this one stands for them all, and is never made. */
#define EXAMPLE_TMPDIR "/tmp/remit-XXXXXX"

void rehearsal_free(struct rehearsal *rehearsal)
{
    arena_free(&rehearsal->arena);
}

bool rehearsal_take_option(struct rehearsal *rehearsal, int option)
{
    if (option == REHEARSAL_WORKSPACE)
        rehearsal->named_workspace = optarg;
    else if (option == REHEARSAL_SET)
        list_add(&rehearsal->arena, &rehearsal->settings, optarg);
    else if (option == 'p')
        list_add(&rehearsal->arena, &rehearsal->files, optarg);
    else
        return false;
    return true;
}

static int resolve(const char *path, char ret[PATH_MAX], struct diag *diag)
{
    int r = path_canonical(path, ret);

    return r < 0 ? diag_errno(diag, r, "cannot resolve \"%s\"", path) : 0;
}

int rehearsal_request(struct rehearsal *rehearsal, struct policy_request *ret, struct diag *diag)
{
    const char *workspace = rehearsal->named_workspace ? rehearsal->named_workspace : ".";
    char home[PATH_MAX];
    struct stat status;

    int r = or_errno(stat(workspace, &status));
    if (r < 0 || !S_ISDIR(status.st_mode))
        return diag_errno(diag, r < 0 ? r : -ENOTDIR, "cannot use the workspace %s", workspace);
    if (arena_status(&rehearsal->arena) < 0)
        return diag_errno(diag, -ENOMEM, "cannot read the options");
    r = home_directory(home, diag);
    if (r == 0)
        r = resolve(home, rehearsal->home, diag);
    if (r == 0)
        r = resolve(workspace, rehearsal->workspace, diag);
    if (r == 0)
        r = resolve(EXAMPLE_TMPDIR, rehearsal->tmpdir, diag);
    if (r < 0)
        return r;
    *ret = (struct policy_request){
        .files = rehearsal->files.items,
        .file_count = rehearsal->files.count,
        .settings = rehearsal->settings.items,
        .setting_count = rehearsal->settings.count,
        .workspace = rehearsal->workspace,
        .home = rehearsal->home,
        .tmpdir = rehearsal->tmpdir,
    };
    return 0;
}

void print_inert(const char *label, const char *text, const char *end)
{
    cleanup_buf struct buf inert = { 0 };

    text_make_inert(&inert, text, strlen(text));
    printf("%s%s%s", label, buf_str(&inert), end);
}
