/* Signed JSON: a volume's label, an inventory of the rows lane, or a link of the changes lane. */
#pragma once

#include "base/json.h"
#include "format/keys.h"

enum { FORMAT_VERSION = 1, MAX_MANIFEST_BYTES = 256 << 20, HASH_TEXT_SIZE = 65 };

typedef struct {
    json_t *body;
    Key signer;
    char hash[HASH_TEXT_SIZE]; /* of the whole file */
    GBytes *file;
} Manifest;

/* The file, for a body that names its version, migration, lane and number. */
GBytes *manifest_sign(const Keys *keys, const json_t *body);
/* Checks that the signature is by the key that the file names; whether to trust that key is the caller's
 * question. Fails with ERROR_DAMAGED or ERROR_NEWER_FORMAT. */
Manifest *manifest_open(GBytes *file, GError **error);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* SHA-256 in hexadecimal. */
void hash_to_text(Span bytes, char text[HASH_TEXT_SIZE]);
