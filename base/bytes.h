/* Building and taking apart byte strings. Inline, because every value of every row passes through. */
#pragma once

#include <endian.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

static inline Span span_of_bytes(GBytes *bytes)
{
    return (Span){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static inline Span span_of_string(const char *text)
{
    return (Span){(const uint8_t *)text, strlen(text)};
}

static inline bool span_equal(Span a, Span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Grows as needed; {0} is an empty one. */
typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} Buffer;

void buffer_grow(Buffer *buffer, size_t more);
void buffer_clear(Buffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_clear)
/* Hands the contents over and leaves the buffer empty. */
GBytes *buffer_steal(Buffer *buffer);

/* Room for `more` bytes at the end. The caller adds what it wrote to `size`. */
static inline uint8_t *buffer_room(Buffer *buffer, size_t more)
{
    if (G_UNLIKELY(buffer->capacity - buffer->size <= more))
        buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

/* Adds `more` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(Buffer *buffer, size_t more)
{
    uint8_t *start = buffer_room(buffer, more);

    buffer->size += more;
    return start;
}

static inline void buffer_put(Buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), data, size);
}

static inline void buffer_put_string(Buffer *buffer, const char *text)
{
    buffer_put(buffer, text, strlen(text));
}

static inline void buffer_put_u8(Buffer *buffer, uint8_t value)
{
    *buffer_extend(buffer, 1) = value;
}

enum { MAX_VARINT_BYTES = 10 };

/* Returns the end. */
static inline uint8_t *store_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to = (uint8_t)value;
    return to + 1;
}

static inline void buffer_put_varint(Buffer *buffer, uint64_t value)
{
    uint8_t *start = buffer_room(buffer, MAX_VARINT_BYTES);

    buffer->size += (size_t)(store_varint(start, value) - start);
}

static inline Span buffer_span(const Buffer *buffer)
{
    return (Span){buffer->data, buffer->size};
}

/* A read past the end yields zeros and sets `failed`, so a parser checks once, when it is done. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} Cursor;

static inline Cursor cursor_over(Span span)
{
    return (Cursor){span.data, span.size, false};
}

/* An empty span if fewer bytes are left. */
static inline Span cursor_take(Cursor *cursor, size_t size)
{
    Span taken = {cursor->at, size};

    if (G_UNLIKELY(size > cursor->left)) {
        cursor->failed = true;
        cursor->left = taken.size = 0;
    } else if (size) {
        cursor->at += size;
        cursor->left -= size;
    }
    return taken;
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
    Span taken = cursor_take(cursor, 1);

    return taken.size ? taken.data[0] : 0;
}

uint64_t cursor_varint(Cursor *cursor);
/* A NUL-terminated string, or "" if there is no terminator. */
const char *cursor_string(Cursor *cursor);

/* load_be32(), store_be32(), buffer_put_be32() and cursor_be32(), and the same for 16 and 64 bits. */
#define DEFINE_BIG_ENDIAN(bits)                                                                              \
    static inline uint##bits##_t load_be##bits(const uint8_t *from)                                          \
    {                                                                                                        \
        uint##bits##_t value;                                                                                \
        memcpy(&value, from, sizeof value);                                                                  \
        return be##bits##toh(value);                                                                         \
    }                                                                                                        \
    static inline void store_be##bits(uint8_t *to, uint##bits##_t value)                                     \
    {                                                                                                        \
        value = htobe##bits(value);                                                                          \
        memcpy(to, &value, sizeof value);                                                                    \
    }                                                                                                        \
    static inline void buffer_put_be##bits(Buffer *buffer, uint##bits##_t value)                             \
    {                                                                                                        \
        store_be##bits(buffer_extend(buffer, sizeof value), value);                                          \
    }                                                                                                        \
    static inline uint##bits##_t cursor_be##bits(Cursor *cursor)                                             \
    {                                                                                                        \
        Span taken = cursor_take(cursor, (bits) / 8);                                                        \
        return taken.size ? load_be##bits(taken.data) : 0;                                                   \
    }
DEFINE_BIG_ENDIAN(16)
DEFINE_BIG_ENDIAN(32)
DEFINE_BIG_ENDIAN(64)

/* Lower-case hexadecimal. */
void buffer_put_hex(Buffer *buffer, Span bytes);
char *hex_encode(Span bytes);
/* Writes hex.size / 2 bytes; false if `hex` is not pairs of hexadecimal digits. */
bool hex_decode(Span hex, uint8_t *bytes);

/* FOR_EACH (Table, table, catalog->tables) visits the elements of a GPtrArray. */
#define FOR_EACH(Type, item, array)                                                                          \
    for (guint item##_index = 0, item##_on = 1; item##_on && item##_index < (array)->len; item##_index++)    \
        for (__typeof__(Type) *(item) = (item##_on = 0, (array)->pdata[item##_index]); !item##_on;           \
             item##_on = 1)
