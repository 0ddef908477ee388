/* One HTTP exchange over libcurl, signed if asked. Safe from several threads; connections are reused. */
#pragma once

#include "base/bytes.h"
#include "device/s3/keys.h"
#include "device/throttle.h"

typedef struct Http Http;

typedef struct {
    const char *method;
    const char *url;
    const char *headers[2]; /* "Name: value", or NULL */
    Span body;              /* of a PUT or POST */
    Throttle *throttle;     /* for a PUT; may be NULL */
    size_t max_size;        /* of a successful answer's body */
    unsigned stall_timeout_s;
    bool local; /* a service of this host, which no proxy can reach */

    const AwsKeys *keys; /* NULL for an unsigned request */
    const char *region;
    const char *service;
} HttpRequest;

typedef enum {
    HTTP_ANSWERED,    /* with any status */
    HTTP_TOO_LARGE,   /* a success, but with more than max_size bytes */
    HTTP_UNREACHABLE, /* no connection came about */
    HTTP_BROKEN,      /* it was cut or it stalled */
    HTTP_FAILED,      /* trying again would not help */
} HttpOutcome;

typedef struct {
    HttpOutcome outcome;
    long status;
    Buffer body;
    char *bucket_region; /* the header x-amz-bucket-region, or NULL */
} HttpResponse;

void http_response_clear(HttpResponse *response);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpResponse, http_response_clear)

static inline bool http_succeeded(const HttpResponse *response)
{
    return response->status >= 200 && response->status < 300;
}

/* Whether the status asks the client to come back later. */
bool http_is_busy(const HttpResponse *response);

/* `ca_bundle` replaces the system's authorities; it may be NULL. The first call initialises libcurl. */
Http *http_new(const char *ca_bundle, GError **error);
void http_free(Http *http);

/* Succeeds if the outcome is HTTP_ANSWERED or HTTP_TOO_LARGE. Clears `response` first. */
bool http_send(Http *http, const HttpRequest *request, HttpResponse *response, GError **error);
