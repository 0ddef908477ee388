#include "format/age.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>

#define VERSION_LINE "age-encryption.org/v1"
#define STANZA_START "-> X25519 "
#define MAC_START "---"

enum {
    FILE_KEY_BYTES = 16,
    SALT_BYTES = 16,
    TAG_BYTES = 16,
    NONCE_BYTES = 12,
    SEGMENT_BYTES = 64 << 10,
    MAX_LINE_BYTES = 1024,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

typedef Key Secret;

static void secret_wipe(Secret *secret)
{
    OPENSSL_cleanse(secret, sizeof *secret);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Secret, secret_wipe)

static void derive(Span secret, Span salt, const char *label, Secret *derived)
{
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
    size_t size = KEY_BYTES;

    if (EVP_PKEY_derive_init(context) != 1 || EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) != 1 ||
        EVP_PKEY_CTX_set1_hkdf_key(context, secret.data, (int)secret.size) != 1 ||
        (salt.size && EVP_PKEY_CTX_set1_hkdf_salt(context, salt.data, (int)salt.size) != 1) ||
        EVP_PKEY_CTX_add1_hkdf_info(context, (const uint8_t *)label, (int)strlen(label)) != 1 ||
        EVP_PKEY_derive(context, derived->bytes, &size) != 1)
        g_error("OpenSSL does not offer HKDF");
}

/* False if the peer's key is a point of low order. */
static bool wrapping_key(const Key *secret, const Key *peer, const Key *share, const Key *recipient,
                         Secret *key)
{
    g_autoptr(EVP_PKEY) mine = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, secret->bytes, KEY_BYTES);
    g_autoptr(EVP_PKEY) theirs = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, peer->bytes, KEY_BYTES);
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new(mine, NULL);
    g_auto(Secret) shared = {0};
    const Key salt[] = {*share, *recipient};
    size_t size = KEY_BYTES;

    if (EVP_PKEY_derive_init(context) != 1 || EVP_PKEY_derive_set_peer(context, theirs) != 1 ||
        EVP_PKEY_derive(context, shared.bytes, &size) != 1)
        return false;
    derive((Span){shared.bytes, KEY_BYTES}, (Span){(const uint8_t *)salt, sizeof salt},
           VERSION_LINE "/X25519", key);
    return true;
}

static EVP_CIPHER_CTX *cipher_new(const Secret *key, bool sealing)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();

    if (EVP_CipherInit_ex(cipher, EVP_chacha20_poly1305(), NULL, key->bytes, NULL, sealing) != 1)
        g_error("OpenSSL does not offer ChaCha20-Poly1305");
    return cipher;
}

static bool start_segment(EVP_CIPHER_CTX *cipher, uint64_t number, bool last)
{
    uint8_t nonce[NONCE_BYTES] = {[NONCE_BYTES - 1] = last};

    store_be64(nonce + 3, number);
    return EVP_CipherInit_ex(cipher, NULL, NULL, NULL, nonce, -1) == 1;
}

/* Writes plain.size + TAG_BYTES bytes. */
static void seal_segment(EVP_CIPHER_CTX *cipher, uint64_t number, bool last, Span plain, uint8_t *out)
{
    int size = 0;

    if (!start_segment(cipher, number, last) ||
        (plain.size && EVP_CipherUpdate(cipher, out, &size, plain.data, (int)plain.size) != 1) ||
        EVP_CipherFinal_ex(cipher, out + plain.size, &size) != 1 ||
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, out + plain.size) != 1)
        g_error("could not encrypt");
}

/* In place; the tag follows the `size` bytes. */
static bool open_segment(EVP_CIPHER_CTX *cipher, uint64_t number, bool last, uint8_t *bytes, size_t size)
{
    int written = 0;

    return start_segment(cipher, number, last) &&
           EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, bytes + size) == 1 &&
           (!size || EVP_CipherUpdate(cipher, bytes, &written, bytes, (int)size) == 1) &&
           EVP_CipherFinal_ex(cipher, bytes + size, &written) == 1;
}

/* Every field of the header is 32 bytes, in base64 without its one padding character. */
static void put_field(Buffer *out, const Key *field)
{
    g_autofree char *text = g_base64_encode(field->bytes, KEY_BYTES);

    buffer_put(out, text, strlen(text) - 1);
    buffer_put_u8(out, '\n');
}

static bool read_field(const char *text, Key *field)
{
    g_autofree char *padded = g_strconcat(text, "=", NULL);
    gsize size = 0;
    g_autofree uint8_t *bytes = g_base64_decode(padded, &size);
    g_autofree char *canonical = g_base64_encode(bytes, size);

    if (size != KEY_BYTES || strcmp(canonical, padded) != 0)
        return false;
    memcpy(field->bytes, bytes, KEY_BYTES);
    return true;
}

static Key header_mac(const Secret *file_key, Span header)
{
    g_auto(Secret) key = {0};
    Key mac = {0};

    derive((Span){file_key->bytes, FILE_KEY_BYTES}, (Span){0}, "header", &key);
    if (!HMAC(EVP_sha256(), key.bytes, KEY_BYTES, header.data, header.size, mac.bytes, NULL))
        g_error("OpenSSL does not offer HMAC");
    return mac;
}

static EVP_CIPHER_CTX *payload_cipher(const Secret *file_key, const uint8_t *salt, bool sealing)
{
    g_auto(Secret) key = {0};

    derive((Span){file_key->bytes, FILE_KEY_BYTES}, (Span){salt, SALT_BYTES}, "payload", &key);
    return cipher_new(&key, sealing);
}

static bool put_stanza(Buffer *out, const Key *recipient, const Secret *file_key, GError **error)
{
    g_auto(Secret) ephemeral = {0};
    g_auto(Secret) key = {0};
    Key wrapped;

    random_bytes(ephemeral.bytes, KEY_BYTES);

    Key share = key_exchange_public(&ephemeral);
    if (!wrapping_key(&ephemeral, recipient, &share, recipient, &key))
        return fail(error, ERROR_DAMAGED, "a recipient in the key file is not a usable X25519 key");

    g_autoptr(EVP_CIPHER_CTX) cipher = cipher_new(&key, true);
    seal_segment(cipher, 0, false, (Span){file_key->bytes, FILE_KEY_BYTES}, wrapped.bytes);
    buffer_put_string(out, STANZA_START);
    put_field(out, &share);
    put_field(out, &wrapped);
    return true;
}

GBytes *age_seal(const KeySet *recipients, Span plain, GError **error)
{
    g_auto(Buffer) out = {0};
    g_auto(Secret) file_key = {0};

    g_assert(recipients->count > 0);
    random_bytes(file_key.bytes, FILE_KEY_BYTES);
    buffer_put_string(&out, VERSION_LINE "\n");
    for (unsigned i = 0; i < recipients->count; i++)
        if (!put_stanza(&out, &recipients->keys[i], &file_key, error))
            return NULL;
    buffer_put_string(&out, MAC_START);

    Key mac = header_mac(&file_key, buffer_span(&out));
    buffer_put_u8(&out, ' ');
    put_field(&out, &mac);

    uint8_t *salt = buffer_extend(&out, SALT_BYTES);
    random_bytes(salt, SALT_BYTES);

    g_autoptr(EVP_CIPHER_CTX) cipher = payload_cipher(&file_key, salt, true);
    Cursor in = cursor_over(plain);
    buffer_room(&out, plain.size + (plain.size / SEGMENT_BYTES + 1) * TAG_BYTES);
    for (uint64_t number = 0; number == 0 || in.left; number++) {
        Span segment = cursor_take(&in, MIN(in.left, SEGMENT_BYTES));
        seal_segment(cipher, number, !in.left, segment, buffer_extend(&out, segment.size + TAG_BYTES));
    }
    return buffer_steal(&out);
}

static char *read_line(Cursor *in)
{
    const uint8_t *end = in->left ? memchr(in->at, '\n', MIN(in->left, MAX_LINE_BYTES)) : NULL;
    Span line = cursor_take(in, end ? (size_t)(end - in->at) + 1 : SIZE_MAX);

    return line.size ? g_strndup((const char *)line.data, line.size - 1) : g_strdup("");
}

static bool unwrap(const Keys *keys, const char *share_text, const char *body, Secret *file_key)
{
    g_auto(Secret) key = {0};
    Key share;

    if (!read_field(share_text, &share) || !read_field(body, file_key) ||
        !wrapping_key(&keys->unsealing_secret, &share, &share, &keys->recipient, &key))
        return false;

    g_autoptr(EVP_CIPHER_CTX) cipher = cipher_new(&key, false);
    return open_segment(cipher, 0, false, file_key->bytes, FILE_KEY_BYTES);
}

/* Lines of other stanzas are passed over; the MAC covers them. */
static bool read_header(const Keys *keys, Cursor *in, Secret *file_key, GError **error)
{
    const uint8_t *start = in->at;
    g_autofree char *version = read_line(in);
    bool unwrapped = false;

    while (strcmp(version, VERSION_LINE) == 0 && !in->failed) {
        Span covered = {start, (size_t)(in->at - start) + strlen(MAC_START)};
        g_autofree char *line = read_line(in);
        if (!unwrapped && g_str_has_prefix(line, STANZA_START)) {
            g_autofree char *body = read_line(in);
            unwrapped = unwrap(keys, line + strlen(STANZA_START), body, file_key);
        } else if (g_str_has_prefix(line, MAC_START " ")) {
            if (!unwrapped) {
                error_set(error, ERROR_DAMAGED, "it is not sealed to this key");
                return fail_hint(error,
                                 "Use the loader.key that belongs to the agent.key of this migration.");
            }
            Key stated;
            Key mac = header_mac(file_key, covered);
            if (read_field(line + strlen(MAC_START " "), &stated) &&
                !CRYPTO_memcmp(&stated, &mac, sizeof mac))
                return true;
            break;
        }
    }
    return fail(error, ERROR_DAMAGED, "its age header is malformed");
}

GBytes *age_unseal(const Keys *keys, GBytes *sealed, GError **error)
{
    size_t size = 0;
    g_autofree uint8_t *bytes = g_bytes_unref_to_data(sealed, &size);
    g_auto(Secret) file_key = {0};
    Cursor in = cursor_over((Span){bytes, size});

    if (!read_header(keys, &in, &file_key, error))
        return NULL;

    Span salt = cursor_take(&in, SALT_BYTES);
    g_autoptr(EVP_CIPHER_CTX) cipher = in.failed ? NULL : payload_cipher(&file_key, salt.data, false);
    size_t plain_size = 0;
    for (uint64_t number = 0; number == 0 || in.left; number++) {
        uint8_t *segment = bytes + (size - in.left);
        size_t length = cursor_take(&in, MIN(in.left, SEGMENT_BYTES + TAG_BYTES)).size;
        /* Only an empty file may end in an empty segment. */
        if (length < TAG_BYTES + (number > 0) ||
            !open_segment(cipher, number, !in.left, segment, length - TAG_BYTES)) {
            error_set(error, ERROR_DAMAGED, "it fails to decrypt at byte %zu", (size_t)(segment - bytes));
            return NULL;
        }
        memmove(bytes + plain_size, segment, length - TAG_BYTES);
        plain_size += length - TAG_BYTES;
    }
    return g_bytes_new_take(g_steal_pointer(&bytes), plain_size);
}
