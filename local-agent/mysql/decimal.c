#include "local-agent/mysql/decimal.h"

#include "format/value.h"

/* A column has up to 65 digits, but an expression's result that is stored in JSON may have more. */
enum { GROUP_DIGITS = 9, MAX_DIGITS = 128 };

static const unsigned group_bytes[GROUP_DIGITS + 1] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

typedef struct {
    const uint8_t *start, *at;
    bool negative;
    bool zero;
    unsigned count;
    char digits[MAX_DIGITS];
} Unpacked;

static unsigned bytes_for_digits(unsigned digits)
{
    return digits / GROUP_DIGITS * 4 + group_bytes[digits % GROUP_DIGITS];
}

unsigned decimal_size(unsigned precision, unsigned scale)
{
    if (precision > MAX_DIGITS || scale > precision)
        return 0;
    return bytes_for_digits(precision - scale) + bytes_for_digits(scale);
}

static bool unpack_group(Unpacked *decimal, unsigned digits)
{
    uint32_t group = 0;

    /* The first bit is set in a positive number, and a negative one has all its bits flipped. */
    for (unsigned i = 0; i < group_bytes[digits]; i++, decimal->at++)
        group = group << 8 | (*decimal->at ^ (decimal->at == decimal->start ? 0x80U : 0) ^
                              (decimal->negative ? 0xffU : 0));
    decimal->zero &= group == 0;
    for (unsigned i = digits; i-- > 0; group /= 10)
        decimal->digits[decimal->count + i] = (char)('0' + group % 10);
    decimal->count += digits;
    return group == 0;
}

static bool unpack(Unpacked *decimal, Span value, unsigned precision, unsigned scale)
{
    unsigned whole = precision - scale;

    if (value.size == 0 || value.size != decimal_size(precision, scale))
        return false;
    *decimal = (Unpacked){value.data, value.data, .negative = !(value.data[0] & 0x80), .zero = true};

    bool valid = unpack_group(decimal, whole % GROUP_DIGITS);
    for (unsigned i = 0; i < whole / GROUP_DIGITS + scale / GROUP_DIGITS; i++)
        valid &= unpack_group(decimal, GROUP_DIGITS);
    return unpack_group(decimal, scale % GROUP_DIGITS) && valid;
}

bool decimal_put_text(Buffer *out, Span value, unsigned precision, unsigned scale)
{
    Unpacked decimal;
    unsigned first = 0, point = precision - scale;

    if (!unpack(&decimal, value, precision, scale))
        return false;
    while (first < point && decimal.digits[first] == '0')
        first++;
    if (decimal.negative && !decimal.zero)
        buffer_put_u8(out, '-');
    if (first == point)
        buffer_put_u8(out, '0');
    buffer_put(out, decimal.digits + first, point - first);
    if (scale)
        buffer_put_u8(out, '.');
    buffer_put(out, decimal.digits + point, scale);
    return true;
}

bool decimal_to_number(Span value, unsigned precision, unsigned scale, int64_t *number)
{
    Unpacked decimal;
    int64_t magnitude = 0;

    if (precision > DECIMAL64_MAX_DIGITS || !unpack(&decimal, value, precision, scale))
        return false;
    for (unsigned i = 0; i < precision; i++)
        magnitude = magnitude * 10 + (decimal.digits[i] - '0');
    *number = decimal.negative ? -magnitude : magnitude;
    return true;
}
