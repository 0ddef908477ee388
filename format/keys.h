/* The keys of one side, and the text of its key file. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "format/bech32.h"

typedef struct {
    uint8_t bytes[KEY_BYTES];
} Key;

enum { MAX_PEERS = 16, SIGNATURE_BYTES = 64 };

typedef struct {
    Key keys[MAX_PEERS];
    unsigned count;
} KeySet;

/* The agent signs (Ed25519) and seals to recipients; the loader unseals (X25519) and trusts signers. */
typedef struct {
    bool can_sign;
    Key signing_secret;
    Key signer;
    KeySet recipients;

    bool can_unseal;
    Key unsealing_secret;
    Key recipient;
    KeySet trusted;
} Keys;

Keys *keys_new_agent(void);
Keys *keys_new_loader(void);
/* Reads a key file or a file of public keys. */
Keys *keys_parse(Span text, GError **error);
/* Wipes the secrets. */
void keys_free(Keys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keys, keys_free)

/* Takes from `peer` the public keys that this side needs. */
bool keys_add_peer(Keys *keys, const Keys *peer, GError **error);
/* The key file. Its memory is wiped on release. */
GBytes *keys_secret_text(const Keys *keys);
/* What the other side needs. */
GBytes *keys_public_text(const Keys *keys);

/* The agent trusts itself. */
bool keys_trust(const Keys *keys, const Key *signer);
char *signer_to_text(const Key *signer);

void keys_sign(const Keys *keys, Span message, uint8_t signature[SIGNATURE_BYTES]);
bool signature_holds(const Key *signer, Span message, const uint8_t signature[SIGNATURE_BYTES]);

/* Hides text that the agent must read again from whoever has its state and not its key. */
char *keys_veil(const Keys *keys, const char *text);
char *keys_unveil(const Keys *keys, const char *veiled);

void random_bytes(uint8_t *bytes, size_t size);
/* The X25519 public key of a secret one. */
Key key_exchange_public(const Key *secret);
