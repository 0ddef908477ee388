/* A store in a bucket: Amazon S3, a Snowball Edge or any server that speaks their protocol. */
#pragma once

#include "device/device.h"

/* `url` starts with s3://. Reads the AWS settings, but sends nothing yet. */
Device *s3_open(const char *url, GError **error);
