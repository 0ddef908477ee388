/* Dates and times in the three forms that the servers store: today's, that of MySQL 5.5, and the fractions
 * of MariaDB 5.3. */
#pragma once

#include "local-agent/mysql/cells.h"

/* 0 if the column is of no such type. */
unsigned temporal_size(const WireColumn *column);
/* False if the value is malformed. */
bool temporal_read(const WireColumn *column, Span value, int64_t *number);

typedef struct {
    bool negative;
    unsigned year, month, day, hour, minute, second, microsecond;
} Moment;

/* From the 64-bit form in which the server computes. */
Moment moment_unpack(int64_t packed, bool has_date);
