#include "enforce/net/substitute.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "compiler/network.h"
#include "enforce/control/context.h"
#include "enforce/egress/bounds.h"

#define BLANKS " \t\r"

/* A name that a rule allows is left to the stub, so that connections to it go by that name. */
static void edit_hosts(const struct policy *policy, char *line, struct buf *out)
{
    struct utsname machine = { 0 };
    char *rest = NULL;

    uname(&machine);
    line[strcspn(line, "#")] = '\0';
    const char *address = strtok_r(line, BLANKS, &rest);
    for (const char *name; address && (name = strtok_r(NULL, BLANKS, &rest));)
        if (str_equal(name, "localhost") || str_equal(name, machine.nodename) ||
            policy_decide_lookup(policy, name, 0, NULL) == VERDICT_DENY)
            buf_printf(out, "%s %s\n", address, name);
}

/* Modules such as resolve and mdns would ask a service outside the run. */
static void edit_switch(const struct policy *policy, char *line, struct buf *out)
{
    (void)policy;
    if (!str_after(line + strspn(line, BLANKS), "hosts"))
        buf_printf(out, "%s\n", line);
}

static void keep_line(const struct policy *policy, char *line, struct buf *out)
{
    (void)policy;
    buf_printf(out, "%s\n", line);
}

static const struct substitute {
    const char *path;
    const char *first_lines; /* NULL: the proxy's authority, for programs that read no variable. */
    void (*edit)(const struct policy *policy, char *line, struct buf *out); /* NULL keeps none. */
} substitutes[SUBSTITUTE_COUNT] = {
    { "/etc/resolv.conf", "nameserver " STUB_ADDRESS "\nsearch .\n", NULL },
    { "/etc/hosts", "", edit_hosts },
    { "/etc/nsswitch.conf", "hosts: files dns\n", edit_switch },
    { "/etc/ssl/certs/ca-certificates.crt", NULL, keep_line },
    { "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", NULL, keep_line },
};

/* Any of them may be a link, to a name such as stub-resolv.conf. */
static bool leads_to(const char *path, const struct object *object)
{
    struct statx file;

    return strstr(path_last(object->path), path_last(path)) &&
           statx(AT_FDCWD, path, 0, STATX_BASIC_STATS | STATX_BTIME, &file) == 0 &&
           stat_same_file(&file, &object->stat);
}

int substitute_compose(const struct broker *broker, size_t index, const struct object *object,
                       struct buf *out)
{
    const struct substitute *substitute = &substitutes[index];
    cleanup_buf struct buf original = { 0 };

    buf_add_str(out, substitute->first_lines ? substitute->first_lines
                                             : broker->context->state->authority);
    if (!substitute->edit)
        return buf_status(out);
    cleanup_fd int fd = proc_reopen(&broker->proc, object->fd, O_RDONLY);
    int r = fd < 0 ? fd : read_all(fd, SETTINGS_FILE_BYTES_MAX, &original);
    for (char *rest = original.data, *line; r == 0 && (line = strsep(&rest, "\n"));)
        substitute->edit(broker->context->policy, line, out);
    return r < 0 ? r : buf_status(out);
}

/* Programs copy the mode of a file that they replace. vm.memfd_noexec refuses execute bits. */
static int seal(const char *name, const struct buf *text, mode_t mode)
{
    cleanup_fd int fd = or_errno(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    int r = fd < 0 ? fd : write_all(fd, text->data, text->size);

    if (r == 0 && (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0 ||
                   fchmod(fd, mode & DEFFILEMODE) < 0 || lseek(fd, 0, SEEK_SET) < 0))
        r = negative_errno();
    return r < 0 ? r : take_fd(&fd);
}

const char *substitute_path(const struct context *context, size_t index)
{
    bool has_contents = substitutes[index].first_lines || context->state->authority[0];

    return context->egress >= 0 && has_contents ? substitutes[index].path : NULL;
}

int substitute_for(const struct broker *broker, const struct object *object)
{
    for (size_t i = 0; i < SUBSTITUTE_COUNT; i++) {
        const char *path = substitute_path(broker->context, i);
        cleanup_buf struct buf text = { 0 };

        if (!path || !leads_to(path, object))
            continue;
        int r = substitute_compose(broker, i, object, &text);
        return r < 0 ? r : seal(path_last(path), &text, object->stat.stx_mode);
    }
    return -ENOENT;
}
