/* Finds a store's keys where the AWS tools would, and keeps them fresh. Safe from several threads. */
#pragma once

#include "device/s3/http.h"
#include "device/s3/settings.h"

typedef struct Credentials Credentials;

/* Borrows both. Looks for nothing yet. */
Credentials *credentials_new(const S3Settings *settings, Http *http);
void credentials_free(Credentials *credentials);

AwsKeys *credentials_get(Credentials *credentials, GError **error);
/* The server says that these have expired, so the next get looks again. */
void credentials_reject(Credentials *credentials, const AwsKeys *keys);
