/*
 * One server's pins on disk: pins/DIGEST.json in the state directory, where DIGEST is that of the
 * workspace and the server's name. Each item ("command", "instructions", "tool NAME") has a list of
 * accepted values, and perhaps the one that was last withheld.
 */
#pragma once

#include "enforce/control/context.h"
#include "mcp-guard/strict.h"

struct pin_file {
    int directory; /* Locked, so that no guard's change undoes another's. */
    char name[DIGEST_TEXT_SIZE + sizeof(".json")];
    json_t *root;
    json_t *accepted, *withheld; /* Objects in ROOT. */
    bool changed;
};

#define DECLARE_PIN_FILE(name) cleanup(pin_file_close) struct pin_file name = { .directory = -1 }

/* A missing file opens as an empty one. One that cannot be understood is an error. */
must_check int pin_file_open(struct pin_file *file, const struct context *context,
                             const char *server, struct diag *diag);
void pin_file_close(struct pin_file *file);

/* Replaces it at once or not at all, if it has changed. */
must_check int pin_file_save(struct pin_file *file, struct diag *diag);

bool pin_file_accepts(const struct pin_file *file, const char *item, const json_t *value);

/* BESIDE keeps the item's other values. Either way, nothing of it stays withheld. */
must_check int pin_file_accept(struct pin_file *file, const char *item, json_t *value, bool beside);

/* Whether the tools have had their first use. */
bool pin_file_has_tools(const struct pin_file *file);
must_check int pin_file_mark_tools(struct pin_file *file);
