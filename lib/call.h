/* What every public function needs on its way in and out. */
#pragma once

#include <locale.h>

#include "base/diag.h"
#include "lib/remit.h"

/* Both settings are the calling thread's alone. */
struct library_call {
    struct diag diag;
    locale_t locale;
    int cancel_state;
};

/*
 * Until the scope ends, the thread cannot be cancelled, which would skip the cleanups, and is in
 * the C locale: in another, letters and their cases, and so verdicts, would differ.
 */
#define DECLARE_CALL(name) \
    __attribute__((unused)) cleanup(call_leave) struct library_call name = call_enter()
struct library_call call_enter(void);
void call_leave(struct library_call *call);

/* Returns R. If that is an error, *RET_ERROR gets what the call's diag holds. */
int call_result(struct library_call *call, int r, struct remit_error **ret_error);

/* Where a struct's first version ended. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

/* Copies the caller's struct, which starts with its size, to OURS, which is zeroed. */
must_check int call_copy_struct(void *ours, size_t our_size, size_t least_size, const void *theirs,
                                struct diag *diag);
