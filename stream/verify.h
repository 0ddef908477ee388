/* Reads back every file of the streams in some stores, and mends the bad ones if asked to. */
#pragma once

#include "stream/reader.h"

typedef struct {
    const Keys *keys; /* optional: whom to trust */
    const char *name; /* optional: only this migration */
    unsigned jobs;
    bool mend; /* from parity, or from a manifest's twin */
} VerifyOptions;

/* Fills `result`: "volumes" ({"migration", "number", "location", "signer", "sealed", "files", "bytes"} each),
 * and "damaged" and "repaired" (a sentence for each file). ERROR_DAMAGED if any file is still bad. */
bool stores_verify(GPtrArray *devices, const VerifyOptions *options, json_t *result, GError **error);
