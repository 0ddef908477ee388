/* What a server means when it answers with something other than success. */
#pragma once

#include "device/s3/http.h"

typedef enum {
    REFUSAL_FINAL,
    REFUSAL_PASSING, /* the same request may work later */
    REFUSAL_EXPIRED_KEYS,
    REFUSAL_NO_KEY,
    REFUSAL_NO_BUCKET,
    REFUSAL_FULL,
} Refusal;

/* Sets the status and the server's own words as an error, without a hint. */
void refusal_describe(const HttpResponse *response, GError **error);
/* The same for an answer from S3, with the ErrorCode and the hint that fit. */
Refusal refusal_explain(const HttpResponse *response, GError **error);
/* The region that the server says the bucket is in, or NULL. */
char *refusal_region(const HttpResponse *response);
