/* The Ed25519 keys that sign bundles. */
#pragma once

#include <sodium.h>

#include "base/diag.h"

#define KEY_TEXT_SIZE (sizeof("ed25519:") + (size_t)2 * crypto_sign_PUBLICKEYBYTES)

struct signing_key {
    unsigned char secret[crypto_sign_SECRETKEYBYTES];
    unsigned char public[crypto_sign_PUBLICKEYBYTES];
};

void signing_key_wipe(struct signing_key *key);

/* Makes a new key in a new file that only its owner can read. */
must_check int signing_key_create(const char *path, struct signing_key *ret, struct diag *diag);
must_check int signing_key_read(const char *path, struct signing_key *ret, struct diag *diag);

/* "ed25519:" and the key in hexadecimal. */
void public_key_format(const unsigned char key[crypto_sign_PUBLICKEYBYTES],
                       char ret[KEY_TEXT_SIZE]);
