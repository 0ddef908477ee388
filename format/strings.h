/* The encodings of a run of byte strings, which lie end to end in `bytes`; string i ends at ends[i]. */
#pragma once

#include "format/packing.h"

/* Overwrites `ends`. */
void strings_encode(Packer *packer, const uint8_t *bytes, int64_t *ends, size_t count, Buffer *out);
/* `bytes` starts empty. Sets in->failed on bad input. */
void strings_decode(Packer *packer, Cursor *in, Buffer *bytes, int64_t *ends, size_t count);
