#include "stream/parity.h"

#include <isa-l/erasure_code.h>

enum { STRIDE_BYTES = 1 << 30 }; /* ISA-L counts in int */

/* The first row of a Cauchy matrix over GF(2^8). */
static uint8_t coefficient(unsigned index)
{
    g_assert(index < MAX_GROUP_MEMBERS);
    return gf_inv((uint8_t)(index ^ 0xff));
}

static void add_multiple(Buffer *sum, uint8_t factor, Span bytes)
{
    uint8_t table[32];

    if (bytes.size > sum->size) {
        size_t more = bytes.size - sum->size;
        memset(buffer_extend(sum, more), 0, more);
    }
    ec_init_tables(1, 1, &factor, table);
    for (size_t done = 0; done < bytes.size; done += STRIDE_BYTES) {
        uint8_t *to = sum->data + done;
        ec_encode_data_update((int)MIN(bytes.size - done, STRIDE_BYTES), 1, 1, 0, table,
                              (uint8_t *)bytes.data + done, &to);
    }
}

void parity_add(Buffer *sum, unsigned index, Span member)
{
    add_multiple(sum, coefficient(index), member);
}

GBytes *parity_solve(const Buffer *sum, unsigned index, size_t size)
{
    Buffer member = {0};

    add_multiple(&member, gf_inv(coefficient(index)), (Span){sum->data, MIN(size, sum->size)});
    return buffer_steal(&member);
}
