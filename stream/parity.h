/* One Reed-Solomon parity file over a group of files, which brings back any one of them. */
#pragma once

#include "base/bytes.h"

enum { MAX_GROUP_MEMBERS = 250 };

/* Adds member number `index` to the sum. Adding it again takes it out. Shorter files count as zero-padded. */
void parity_add(Buffer *sum, unsigned index, Span member);
/* The member that is left in `sum` once the others were taken out. */
GBytes *parity_solve(const Buffer *sum, unsigned index, size_t size);
