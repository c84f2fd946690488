#include "lib/call.h"

#include <pthread.h>

#include "base/text.h"
#include "lib/bounds.h"

struct remit_error {
    char *message;
};

static const struct remit_error out_of_memory = { "out of memory" };

const char *remit_version(void)
{
    return REMIT_VERSION;
}

const char *remit_error_message(const struct remit_error *error)
{
    return error->message;
}

void remit_error_free(struct remit_error *error)
{
    if (!error || error == &out_of_memory)
        return;
    free(error->message);
    free(error);
}

struct library_call call_enter(void)
{
    /* The C library has this one ready made, so it cannot fail. */
    struct library_call call = { .locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)) };

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    return call;
}

void call_leave(struct library_call *call)
{
    diag_free(&call->diag);
    freelocale(uselocale(call->locale));
    pthread_setcancelstate(call->cancel_state, NULL);
}

/* The lines of DIAG, without the program's name. */
static char *message_from(const struct diag *diag)
{
    cleanup_buf struct buf message = { .failed = diag->text.failed };

    for (const char *line = buf_str(&diag->text), *end; *line; line = *end ? end + 1 : end) {
        const char *bare = str_after(line, "remit: ");

        end = strchrnul(line, '\n');
        line = bare ? bare : line;
        buf_printf(&message, "%s%.*s", message.size > 0 ? "\n" : "", (int)(end - line), line);
    }
    return buf_take(&message);
}

int call_result(struct library_call *call, int r, struct remit_error **ret_error)
{
    if (r >= 0 || !ret_error)
        return r;
    if (call->diag.text.size == 0)
        diag_note(&call->diag, "%s", strerror(-r));

    cleanup_free struct remit_error *error = malloc(sizeof(*error));
    if (error && (error->message = message_from(&call->diag)))
        *ret_error = take_ptr(&error);
    else
        *ret_error = (struct remit_error *)&out_of_memory;
    return r;
}

int call_copy_struct(void *ours, size_t our_size, size_t least_size, const void *theirs,
                     struct diag *diag)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;

    if (!theirs || size < least_size || size > STRUCT_BYTES_MAX)
        return diag_error(diag, size < least_size ? -EINVAL : -E2BIG,
                          "a struct is missing, or its size is not set to sizeof it");
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return diag_error(diag, -E2BIG, "a field is set that libremit %s does not know",
                              REMIT_VERSION);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return 0;
}
