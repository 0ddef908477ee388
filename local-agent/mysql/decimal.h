/* The server's binary DECIMAL: big-endian groups of nine digits, which sort as bytes. */
#pragma once

#include "base/bytes.h"

/* 0 if there is no such type. */
unsigned decimal_size(unsigned precision, unsigned scale);
/* Both return false if the value is malformed. */
bool decimal_put_text(Buffer *out, Span value, unsigned precision, unsigned scale);
/* The value times 10^scale. */
bool decimal_to_number(Span value, unsigned precision, unsigned scale, int64_t *number);
