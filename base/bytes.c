#include "base/bytes.h"

void buffer_grow(Buffer *buffer, size_t more)
{
    buffer->capacity = MAX(buffer->size + more + 64, buffer->capacity * 2);
    buffer->data = g_realloc(buffer->data, buffer->capacity);
}

void buffer_clear(Buffer *buffer)
{
    g_free(buffer->data);
    *buffer = (Buffer){0};
}

GBytes *buffer_steal(Buffer *buffer)
{
    GBytes *bytes = g_bytes_new_take(buffer->data, buffer->size);

    *buffer = (Buffer){0};
    return bytes;
}

uint64_t cursor_varint(Cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

const char *cursor_string(Cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    Span taken = cursor_take(cursor, length + 1);

    return taken.size ? (const char *)taken.data : "";
}

void buffer_put_hex(Buffer *buffer, Span bytes)
{
    static const char digits[] = "0123456789abcdef";
    uint8_t *to = buffer_extend(buffer, bytes.size * 2);

    for (size_t i = 0; i < bytes.size; i++) {
        to[2 * i] = (uint8_t)digits[bytes.data[i] >> 4];
        to[2 * i + 1] = (uint8_t)digits[bytes.data[i] & 15];
    }
}

char *hex_encode(Span bytes)
{
    Buffer text = {0};

    buffer_put_hex(&text, bytes);
    buffer_put_u8(&text, 0);
    return (char *)text.data;
}

bool hex_decode(Span hex, uint8_t *bytes)
{
    for (size_t i = 0; i < hex.size / 2; i++) {
        int high = g_ascii_xdigit_value((char)hex.data[2 * i]);
        int low = g_ascii_xdigit_value((char)hex.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return hex.size % 2 == 0;
}
