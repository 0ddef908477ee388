/* ListObjects version 1, the only one that Snowball Edge has. There it is unsorted and knows neither
 * pages nor delimiters. */
#pragma once

#include "device/s3/client.h"

/* The folders right under `prefix`. ERROR_NOT_FOUND if there is no such bucket. */
GPtrArray *s3_list_folders(S3Client *client, const char *prefix, GError **error);
