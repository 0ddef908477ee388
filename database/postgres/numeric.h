/* PostgreSQL's binary numeric: digits to the base 10,000. */
#pragma once

#include "base/bytes.h"

/* False if the value has another scale or does not fit. */
bool numeric_to_scaled(Span binary, unsigned scale, int64_t *number);
void numeric_from_scaled(int64_t number, unsigned scale, Buffer *out);

/* The text that the server would print. */
bool numeric_to_text(Span binary, Buffer *out);
void numeric_from_text(Span text, Buffer *out);
