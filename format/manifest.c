#include "format/manifest.h"

#include <openssl/sha.h>

/* The file is valid JSON with the signed bytes at a fixed offset, so no canonical form is needed. */
#define BEFORE_SIGNER "{\"signer\":\""
#define BEFORE_SIGNATURE "\",\"signature\":\""
#define BEFORE_BODY "\",\"manifest\":"
#define AFTER_BODY "}\n"

void hash_to_text(Span bytes, char text[HASH_TEXT_SIZE])
{
    uint8_t hash[SHA256_DIGEST_LENGTH];

    SHA256(bytes.data, bytes.size, hash);

    g_autofree char *hex = hex_encode((Span){hash, sizeof hash});
    g_strlcpy(text, hex, HASH_TEXT_SIZE);
}

static Buffer frame(const Key *signer, const uint8_t signature[SIGNATURE_BYTES], Span body)
{
    Buffer file = {0};

    buffer_put_string(&file, BEFORE_SIGNER);
    buffer_put_hex(&file, (Span){signer->bytes, KEY_BYTES});
    buffer_put_string(&file, BEFORE_SIGNATURE);
    buffer_put_hex(&file, (Span){signature, SIGNATURE_BYTES});
    buffer_put_string(&file, BEFORE_BODY);
    buffer_put(&file, body.data, body.size);
    buffer_put_string(&file, AFTER_BODY);
    return file;
}

GBytes *manifest_sign(const Keys *keys, const json_t *body)
{
    g_autofree char *text = json_to_text(body);
    uint8_t signature[SIGNATURE_BYTES];

    keys_sign(keys, span_of_string(text), signature);

    Buffer file = frame(&keys->signer, signature, span_of_string(text));
    return buffer_steal(&file);
}

static bool unframe(Span file, Key *signer, uint8_t signature[SIGNATURE_BYTES], Span *body)
{
    Cursor in = cursor_over(file);

    cursor_take(&in, strlen(BEFORE_SIGNER));
    in.failed |= !hex_decode(cursor_take(&in, (size_t)2 * KEY_BYTES), signer->bytes);
    cursor_take(&in, strlen(BEFORE_SIGNATURE));
    in.failed |= !hex_decode(cursor_take(&in, (size_t)2 * SIGNATURE_BYTES), signature);
    cursor_take(&in, strlen(BEFORE_BODY));
    *body = cursor_take(&in, in.left - strlen(AFTER_BODY));
    if (in.failed)
        return false;

    /* Only one spelling is right, so that a manifest has only one hash. */
    g_auto(Buffer) again = frame(signer, signature, *body);
    return span_equal(buffer_span(&again), file);
}

/* The version is read before the signature, since a later version may sign in another way. */
static bool check_version(const json_t *body, GError **error)
{
    int64_t version = json_get_int(body, "version");

    if (version < 1)
        return fail(error, ERROR_DAMAGED, "it is not a manifest");
    if (version <= FORMAT_VERSION)
        return true;
    error_set(error, ERROR_NEWER_FORMAT,
              "it has format version %" G_GINT64_FORMAT ", and this dbferry reads up to %d", version,
              FORMAT_VERSION);
    return fail_hint(error, "Install a dbferry at least as new as the one that wrote the stream.");
}

Manifest *manifest_open(GBytes *file, GError **error)
{
    g_autoptr(Manifest) manifest = g_new0(Manifest, 1);
    g_autoptr(json_t) whole = json_from_span(span_of_bytes(file), error);
    uint8_t signature[SIGNATURE_BYTES];
    Span body;

    if (!whole || !check_version(json_object_get(whole, "manifest"), error))
        return NULL;
    if (!unframe(span_of_bytes(file), &manifest->signer, signature, &body) ||
        !signature_holds(&manifest->signer, body, signature)) {
        error_set(error, ERROR_DAMAGED, "its signature does not match");
        return NULL;
    }
    manifest->body = json_incref(json_object_get(whole, "manifest"));
    manifest->file = g_bytes_ref(file);
    hash_to_text(span_of_bytes(file), manifest->hash);
    return g_steal_pointer(&manifest);
}

void manifest_free(Manifest *manifest)
{
    if (!manifest)
        return;
    json_decref(manifest->body);
    g_bytes_unref(manifest->file);
    g_free(manifest);
}
