/* What `check`, `diff` and `why` have to say, as JSON. */
#pragma once

#include "base/diag.h"

/* json_add_text, unless TEXT is NULL. */
void json_add_member(struct buf *out, const char *name, const char *text);

/* Appends ,"messages":[...] with an object for each of DIAG's, and empties DIAG. */
void json_add_messages(struct buf *out, struct diag *diag);
