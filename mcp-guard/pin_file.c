#include "mcp-guard/pin_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "mcp-guard/bounds.h"

#define PIN_FORMAT_VERSION 1
#define STAGING_NAME "staging"

/* The holder may have been stopped with Ctrl-Z, so the wait has an end. */
static int lock(int directory)
{
    const struct timespec pause = timespec_from_ms(2);
    int64_t limit = monotonic_ms() + PIN_LOCK_WAIT_MS;

    while (flock(directory, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || monotonic_ms() > limit)
            return negative_errno();
        nanosleep(&pause, NULL);
    }
    return 0;
}

static int open_directory(struct pin_file *file, const struct context *context)
{
    char path[PATH_MAX];
    int r = path_join(context->state_dir, "pins", path);

    if (r == 0)
        r = make_directories(path, 0700);
    if (r < 0)
        return r;
    file->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file->directory < 0 ? negative_errno() : lock(file->directory);
}

static int load(struct pin_file *file, json_t *owner)
{
    cleanup_buf struct buf text = { 0 };
    const char *problem;
    int r = read_file_at(file->directory, file->name, PIN_FILE_MAX, &text);

    if (r == -ENOENT) {
        file->root = json_pack("{si sO s{} s{}}", "version", PIN_FORMAT_VERSION, "for", owner,
                               "accepted", "withheld");
        r = file->root ? 0 : -ENOMEM;
    } else if (r == 0) {
        r = strict_parse(buf_str(&text), text.size, &file->root, &problem);
    }
    if (r < 0)
        return r;
    file->accepted = json_object_get(file->root, "accepted");
    file->withheld = json_object_get(file->root, "withheld");
    if (json_integer_value(json_object_get(file->root, "version")) != PIN_FORMAT_VERSION ||
        !json_is_object(file->accepted) || !json_is_object(file->withheld))
        return -EBADMSG;
    return 0;
}

int pin_file_open(struct pin_file *file, const struct context *context, const char *server,
                  struct diag *diag)
{
    cleanup_json json_t *owner = json_pack(
        "{so so}", "workspace", strict_string(context->workspace), "server", strict_string(server));
    char digest[DIGEST_TEXT_SIZE];
    int r = owner ? strict_digest(owner, digest) : -ENOMEM;

    if (r == 0)
        r = open_directory(file, context);
    if (r < 0)
        return diag_errno(diag, r, "cannot open %s/pins", context->state_dir);
    snprintf(file->name, sizeof(file->name), "%s.json", digest);
    r = load(file, owner);
    if (r == -EBADMSG)
        return diag_error(diag, r,
                          "%s/pins/%s is damaged, or from a newer remit: remove it, then review "
                          "the server with `remit mcp pin %s`",
                          context->state_dir, file->name, server);
    return r < 0 ? diag_errno(diag, r, "cannot read %s/pins/%s", context->state_dir, file->name)
                 : 0;
}

void pin_file_close(struct pin_file *file)
{
    close_fd(&file->directory);
    json_decref(take_ptr(&file->root));
}

static int replace(const struct pin_file *file, const struct buf *text)
{
    cleanup_fd int fd =
        openat(file->directory, STAGING_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? negative_errno() : write_all(fd, text->data, text->size);

    if (r < 0)
        return r;
    if (fsync(fd) < 0 || renameat(file->directory, STAGING_NAME, file->directory, file->name) < 0)
        return negative_errno();
    return or_errno(fsync(file->directory));
}

int pin_file_save(struct pin_file *file, struct diag *diag)
{
    cleanup_buf struct buf text = { 0 };
    int r;

    if (!file->changed)
        return 0;
    strict_write(&text, file->root);
    buf_add_char(&text, '\n');
    r = text.failed ? -ENOMEM : text.size > PIN_FILE_MAX ? -EFBIG : replace(file, &text);
    return r < 0 ? diag_errno(diag, r, "cannot save the pins %s", file->name) : 0;
}

bool pin_file_accepts(const struct pin_file *file, const char *item, const json_t *value)
{
    json_t *accepted;
    size_t index;

    json_array_foreach (json_object_get(file->accepted, item), index, accepted)
        if (json_equal(accepted, value))
            return true;
    return false;
}

int pin_file_accept(struct pin_file *file, const char *item, json_t *value, bool beside)
{
    json_t *values = json_object_get(file->accepted, item);

    file->changed = true;
    json_object_del(file->withheld, item);
    if (beside && values)
        return json_array_append(values, value) < 0 ? -ENOMEM : 0;
    return json_object_set_new(file->accepted, item, json_pack("[O]", value)) < 0 ? -ENOMEM : 0;
}

bool pin_file_has_tools(const struct pin_file *file)
{
    return json_is_true(json_object_get(file->root, "tools_pinned"));
}

int pin_file_mark_tools(struct pin_file *file)
{
    file->changed |= !pin_file_has_tools(file);
    return json_object_set_new(file->root, "tools_pinned", json_true()) < 0 ? -ENOMEM : 0;
}
