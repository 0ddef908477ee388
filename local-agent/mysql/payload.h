/* The two servers' compression in the binary log. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* MySQL's compressed transaction. Visits its events, holding one at a time. */
bool payload_unpack(Span body, bool (*visit)(void *context, Span event, GError **error), void *context,
                    GError **error);

/* MariaDB's compressed values and events: a header byte, the length, and deflated bytes, which are `raw` if
 * they lack zlib's wrapper. False if they are malformed. */
bool inflate_counted(Span packed, bool raw, Buffer *out);
