/* Amounts and lists as people read them. The results are returned by value, for use in an argument list. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char text[96];
} Words;

/* "1.5 GB" */
Words words_bytes(uint64_t bytes);
/* "1 row", "12,000 rows" */
Words words_count(uint64_t count, const char *noun);
/* "0.4 s", "12 min", "3.5 h", "2.0 days" */
Words words_duration(double seconds);
/* "a, b, c and 9 more" */
char *words_list(const GPtrArray *strings);
