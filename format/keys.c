#include "format/keys.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#define SIGNING_SECRET "DBFERRY-SIGNING-KEY-"
#define SIGNER "dbferry-signer"
#define UNSEALING_SECRET "AGE-SECRET-KEY-"
#define RECIPIENT "age"
/* A comment to age, so that the loader's key file is an age identity file as well. */
#define TRUST_LINE "# trust: "

enum { KEY_FILE_SIZE = 4096, VEIL_NONCE_BYTES = 16 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

void random_bytes(uint8_t *bytes, size_t size)
{
    if (RAND_bytes(bytes, (int)size) != 1)
        g_error("the system gives no random numbers");
}

static Key public_key(int algorithm, const Key *secret)
{
    g_autoptr(EVP_PKEY) pair = EVP_PKEY_new_raw_private_key(algorithm, NULL, secret->bytes, KEY_BYTES);
    Key key = {0};
    size_t size = KEY_BYTES;

    if (!pair || EVP_PKEY_get_raw_public_key(pair, key.bytes, &size) != 1)
        g_error("OpenSSL does not offer Ed25519 and X25519");
    return key;
}

Key key_exchange_public(const Key *secret)
{
    return public_key(EVP_PKEY_X25519, secret);
}

static Keys *with_public_keys(Keys *keys)
{
    if (keys->can_sign)
        keys->signer = public_key(EVP_PKEY_ED25519, &keys->signing_secret);
    if (keys->can_unseal)
        keys->recipient = key_exchange_public(&keys->unsealing_secret);
    return keys;
}

Keys *keys_new_agent(void)
{
    Keys *keys = g_new0(Keys, 1);

    keys->can_sign = true;
    random_bytes(keys->signing_secret.bytes, KEY_BYTES);
    return with_public_keys(keys);
}

Keys *keys_new_loader(void)
{
    Keys *keys = g_new0(Keys, 1);

    keys->can_unseal = true;
    random_bytes(keys->unsealing_secret.bytes, KEY_BYTES);
    return with_public_keys(keys);
}

void keys_free(Keys *keys)
{
    if (keys)
        OPENSSL_cleanse(keys, sizeof *keys);
    g_free(keys);
}

static bool set_holds(const KeySet *set, const Key *key)
{
    for (unsigned i = 0; i < set->count; i++)
        if (memcmp(set->keys[i].bytes, key->bytes, KEY_BYTES) == 0)
            return true;
    return false;
}

static bool set_add(KeySet *set, const Key *key, GError **error)
{
    if (set_holds(set, key))
        return true;
    if (set->count == MAX_PEERS)
        return fail(error, ERROR_FAILED, "a key file takes at most %d public keys", MAX_PEERS);
    set->keys[set->count++] = *key;
    return true;
}

static bool parse_line(Keys *keys, const char *line, GError **error)
{
    Key key;

    if (g_str_has_prefix(line, TRUST_LINE))
        line += strlen(TRUST_LINE);
    if (!*line || *line == '#')
        return true;
    if (bech32_decode(RECIPIENT, line, key.bytes))
        return set_add(&keys->recipients, &key, error);
    if (bech32_decode(SIGNER, line, key.bytes))
        return set_add(&keys->trusted, &key, error);
    if (!keys->can_sign && bech32_decode(SIGNING_SECRET, line, keys->signing_secret.bytes))
        return keys->can_sign = true;
    if (!keys->can_unseal && bech32_decode(UNSEALING_SECRET, line, keys->unsealing_secret.bytes))
        return keys->can_unseal = true;
    return fail(error, ERROR_DAMAGED, "not a key, or a mistyped one");
}

Keys *keys_parse(Span text, GError **error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autoptr(Keys) keys = g_new0(Keys, 1);
    g_autofree char *copy = g_malloc0(text.size + 1);
    bool valid = true;

    if (text.size)
        memcpy(copy, text.data, text.size);

    char *rest = copy + (g_str_has_prefix(copy, byte_order_mark) ? strlen(byte_order_mark) : 0);
    for (unsigned number = 1; valid && rest; number++)
        valid = parse_line(keys, g_strstrip(strsep(&rest, "\n")), error) ||
                fail_within(error, "line %u: ", number);
    OPENSSL_cleanse(copy, text.size);
    return valid ? with_public_keys(g_steal_pointer(&keys)) : NULL;
}

bool keys_add_peer(Keys *keys, const Keys *peer, GError **error)
{
    KeySet *mine = keys->can_sign ? &keys->recipients : &keys->trusted;
    const KeySet *theirs = keys->can_sign ? &peer->recipients : &peer->trusted;

    if (keys->can_sign ? peer->can_unseal : peer->can_sign)
        return set_add(mine, keys->can_sign ? &peer->recipient : &peer->signer, error);
    if (!theirs->count)
        return fail(error, ERROR_USAGE, "it holds no public key of %s",
                    keys->can_sign ? "a loader" : "an agent");
    for (unsigned i = 0; i < theirs->count; i++)
        if (!set_add(mine, &theirs->keys[i], error))
            return false;
    return true;
}

static void add_line(char *file, const char *label, const char *prefix, const Key *key)
{
    char text[KEY_TEXT_SIZE];

    bech32_encode(prefix, key->bytes, text);
    g_strlcat(file, label, KEY_FILE_SIZE);
    g_strlcat(file, text, KEY_FILE_SIZE);
    g_strlcat(file, "\n", KEY_FILE_SIZE);
    OPENSSL_cleanse(text, sizeof text);
}

static void wipe_file(void *file)
{
    OPENSSL_cleanse(file, KEY_FILE_SIZE);
    g_free(file);
}

GBytes *keys_secret_text(const Keys *keys)
{
    char *file = g_malloc0(KEY_FILE_SIZE);

    if (keys->can_sign)
        add_line(file, "# dbferry agent key. It signs a stream and cannot read one.\n", SIGNING_SECRET,
                 &keys->signing_secret);
    if (keys->can_unseal)
        add_line(file, "# dbferry loader key. It reads a stream: never ship it with a device.\n",
                 UNSEALING_SECRET, &keys->unsealing_secret);
    for (unsigned i = 0; i < keys->recipients.count; i++)
        add_line(file, "", RECIPIENT, &keys->recipients.keys[i]);
    for (unsigned i = 0; i < keys->trusted.count; i++)
        add_line(file, TRUST_LINE, SIGNER, &keys->trusted.keys[i]);
    return g_bytes_new_with_free_func(file, strlen(file), wipe_file, file);
}

GBytes *keys_public_text(const Keys *keys)
{
    char *file = g_malloc0(KEY_FILE_SIZE);

    add_line(file, "", keys->can_sign ? SIGNER : RECIPIENT,
             keys->can_sign ? &keys->signer : &keys->recipient);
    return g_bytes_new_take(file, strlen(file));
}

bool keys_trust(const Keys *keys, const Key *signer)
{
    return set_holds(&keys->trusted, signer) ||
           (keys->can_sign && memcmp(keys->signer.bytes, signer->bytes, KEY_BYTES) == 0);
}

char *signer_to_text(const Key *signer)
{
    char *text = g_malloc(KEY_TEXT_SIZE);

    bech32_encode(SIGNER, signer->bytes, text);
    return text;
}

void keys_sign(const Keys *keys, Span message, uint8_t signature[SIGNATURE_BYTES])
{
    g_autoptr(EVP_PKEY) key =
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, keys->signing_secret.bytes, KEY_BYTES);
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    size_t size = SIGNATURE_BYTES;

    if (!keys->can_sign || EVP_DigestSignInit(context, NULL, NULL, NULL, key) != 1 ||
        EVP_DigestSign(context, signature, &size, message.data, message.size) != 1)
        g_error("could not sign");
}

bool signature_holds(const Key *signer, Span message, const uint8_t signature[SIGNATURE_BYTES])
{
    g_autoptr(EVP_PKEY) key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, signer->bytes, KEY_BYTES);
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();

    return key && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
           EVP_DigestVerify(context, signature, SIGNATURE_BYTES, message.data, message.size) == 1;
}

/* In place, on what follows the nonce. */
static void apply_veil(const Keys *keys, uint8_t *bytes, size_t size)
{
    Span purpose = span_of_string("dbferry state");
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    uint8_t *text = bytes + VEIL_NONCE_BYTES;
    int written = 0;
    Key key;

    if (!HMAC(EVP_sha256(), keys->signing_secret.bytes, KEY_BYTES, purpose.data, purpose.size, key.bytes,
              NULL) ||
        EVP_EncryptInit(cipher, EVP_aes_256_ctr(), key.bytes, bytes) != 1 ||
        EVP_EncryptUpdate(cipher, text, &written, text, (int)(size - VEIL_NONCE_BYTES)) != 1)
        g_error("could not encrypt");
    OPENSSL_cleanse(&key, sizeof key);
    EVP_CIPHER_CTX_free(cipher);
}

char *keys_veil(const Keys *keys, const char *text)
{
    g_auto(Buffer) bytes = {0};

    random_bytes(buffer_extend(&bytes, VEIL_NONCE_BYTES), VEIL_NONCE_BYTES);
    buffer_put_string(&bytes, text);
    apply_veil(keys, bytes.data, bytes.size);
    return g_base64_encode(bytes.data, bytes.size);
}

char *keys_unveil(const Keys *keys, const char *veiled)
{
    size_t size = 0;
    g_autofree uint8_t *bytes = g_base64_decode(veiled, &size);

    if (size < VEIL_NONCE_BYTES)
        return NULL;
    apply_veil(keys, bytes, size);
    return g_strndup((char *)bytes + VEIL_NONCE_BYTES, size - VEIL_NONCE_BYTES);
}
