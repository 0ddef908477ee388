#include "device/s3/refusal.h"

#include "device/s3/settings.h"
#include "device/s3/xml.h"

enum { MAX_QUOTED = 300 };

#define KEYS_HINT "Check the keys, and that they belong to this endpoint."
#define EXPIRED_HINT "Renew the session's keys, then run the same command again."
#define FULL_HINT "Free some space or use another device, then run the same command again."
#define REGION_HINT "Give the bucket's region in AWS_REGION or with ?region=NAME."

typedef struct {
    const char *code;
    Refusal refusal;
    const char *hint;
} KnownCode;

static const KnownCode known_codes[] = {
    {"NoSuchKey", REFUSAL_NO_KEY, NULL},
    {"NoSuchBucket", REFUSAL_NO_BUCKET, "Check the bucket's name and the endpoint, or create the bucket."},
    {"AccessDenied", REFUSAL_FINAL,
     "Allow these keys s3:GetObject and s3:ListBucket, without which a missing file reads as forbidden, and "
     "for writing s3:PutObject and s3:DeleteObject."},
    {"InvalidAccessKeyId", REFUSAL_FINAL, KEYS_HINT},
    {"SignatureDoesNotMatch", REFUSAL_FINAL, KEYS_HINT},
    {"InvalidToken", REFUSAL_FINAL, KEYS_HINT},
    {"InvalidTokenId", REFUSAL_FINAL, KEYS_HINT},
    {"ExpiredToken", REFUSAL_EXPIRED_KEYS, EXPIRED_HINT},
    {"TokenRefreshRequired", REFUSAL_EXPIRED_KEYS, EXPIRED_HINT},
    {"RequestTimeTooSkewed", REFUSAL_FINAL, "Set the clock of this host or of the device."},
    {"AuthorizationHeaderMalformed", REFUSAL_FINAL, REGION_HINT},
    {"PermanentRedirect", REFUSAL_FINAL, REGION_HINT},
    {"IllegalLocationConstraintException", REFUSAL_FINAL, REGION_HINT},
    {"InvalidObjectState", REFUSAL_FINAL, "Restore the files from the archive storage class."},
    {"QuotaExceeded", REFUSAL_FULL, FULL_HINT},
    {"XMinioAdminBucketQuotaExceeded", REFUSAL_FULL, FULL_HINT},
    {"RequestTimeout", REFUSAL_PASSING, NULL},
    {"OperationAborted", REFUSAL_PASSING, NULL},
    /* The bytes changed or were lost on the way. */
    {"BadDigest", REFUSAL_PASSING, NULL},
    {"XAmzContentSHA256Mismatch", REFUSAL_PASSING, NULL},
    {"IncompleteBody", REFUSAL_PASSING, NULL},
};

static void append_printable(GString *text, const char *words)
{
    if (!words)
        return;
    g_string_append(text, ": ");
    for (size_t i = 0; words[i] && i < MAX_QUOTED; i++)
        g_string_append_c(text, g_ascii_isprint(words[i]) ? words[i] : '?');
}

static void describe_as(ErrorCode error_code, const HttpResponse *response, GError **error)
{
    g_autofree char *code = xml_find(buffer_span(&response->body), "Error/Code");
    g_autofree char *message = xml_find(buffer_span(&response->body), "Error/Message");
    g_autoptr(GString) words = g_string_new(NULL);

    append_printable(words, code);
    append_printable(words, message);
    error_set(error, error_code, "the server answered %ld%s", response->status, words->str);
}

void refusal_describe(const HttpResponse *response, GError **error)
{
    describe_as(ERROR_FAILED, response, error);
}

static KnownCode classify(const HttpResponse *response)
{
    g_autofree char *code = xml_find(buffer_span(&response->body), "Error/Code");

    for (size_t i = 0; code && i < G_N_ELEMENTS(known_codes); i++)
        if (strcmp(code, known_codes[i].code) == 0)
            return known_codes[i];
    if (response->status == 507)
        return (KnownCode){.refusal = REFUSAL_FULL, .hint = FULL_HINT};
    if (http_is_busy(response))
        return (KnownCode){.refusal = REFUSAL_PASSING};
    /* A bare 404 is not a missing file: any web server says that. */
    return (KnownCode){
        .hint = code ? NULL : "Check that the endpoint is an S3 service, with the right scheme and port."};
}

Refusal refusal_explain(const HttpResponse *response, GError **error)
{
    KnownCode known = classify(response);

    if (known.refusal == REFUSAL_NO_KEY)
        error_set(error, ERROR_NOT_FOUND, "there is no such file");
    else
        describe_as(known.refusal == REFUSAL_FULL ? ERROR_STORE_FULL : ERROR_FAILED, response, error);
    if (known.hint)
        error_add_hint(error, "%s", known.hint);
    return known.refusal;
}

char *refusal_region(const HttpResponse *response)
{
    if (response->status != 301 && response->status != 307 && response->status != 400)
        return NULL;

    g_autofree char *region = response->bucket_region
                                  ? g_strdup(response->bucket_region)
                                  : xml_find(buffer_span(&response->body), "Error/Region");
    return region && s3_is_region(region) ? g_steal_pointer(&region) : NULL;
}
