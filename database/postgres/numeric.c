#include "database/postgres/numeric.h"

#include "format/value.h"

enum { BASE = 10000, GROUP = 4, HEADER_BYTES = 8 };
enum {
    POSITIVE = 0,
    NEGATIVE = 0x4000,
    NOT_A_NUMBER = 0xc000,
    PLUS_INFINITY = 0xd000,
    MINUS_INFINITY = 0xf000
};

static const struct {
    uint16_t sign;
    const char *text;
} specials[] = {{NOT_A_NUMBER, "NaN"}, {PLUS_INFINITY, "Infinity"}, {MINUS_INFINITY, "-Infinity"}};

typedef struct {
    int count;
    int weight; /* the power of the base that the first digit has */
    unsigned sign;
    unsigned scale;
    const uint8_t *digits;
} Numeric;

static bool parse(Span binary, Numeric *numeric)
{
    if (binary.size < HEADER_BYTES)
        return false;
    *numeric = (Numeric){load_be16(binary.data), (int16_t)load_be16(binary.data + 2),
                         load_be16(binary.data + 4), load_be16(binary.data + 6), binary.data + HEADER_BYTES};
    return binary.size == HEADER_BYTES + (size_t)numeric->count * 2;
}

static unsigned digit_of_power(const Numeric *numeric, int power)
{
    int index = numeric->weight - power;

    return index >= 0 && index < numeric->count ? load_be16(numeric->digits + (size_t)index * 2) : 0;
}

static void put_header(Buffer *out, int count, int weight, unsigned sign, unsigned scale)
{
    buffer_put_be64(out,
                    (uint64_t)count << 48 | (uint64_t)(uint16_t)weight << 32 | (uint64_t)sign << 16 | scale);
}

bool numeric_to_scaled(Span binary, unsigned scale, int64_t *number)
{
    Numeric numeric;
    uint64_t magnitude = 0;
    int whole_groups = (int)(scale / GROUP);
    unsigned rest = scale % GROUP;

    if (!parse(binary, &numeric))
        return false;
    if (numeric.sign == NOT_A_NUMBER) {
        *number = VALUE_DECIMAL_NAN;
        return true;
    }
    if (numeric.sign > NEGATIVE || numeric.scale != scale)
        return false;
    for (int power = numeric.weight; power >= -whole_groups; power--) {
        if (magnitude >= (uint64_t)powers_of_ten[DECIMAL64_MAX_DIGITS - GROUP])
            return false;
        magnitude = magnitude * BASE + digit_of_power(&numeric, power);
    }
    if (magnitude >= (uint64_t)powers_of_ten[DECIMAL64_MAX_DIGITS - rest])
        return false;
    if (rest)
        magnitude = magnitude * (uint64_t)powers_of_ten[rest] +
                    digit_of_power(&numeric, -whole_groups - 1) / (unsigned)powers_of_ten[GROUP - rest];
    *number = numeric.sign == NEGATIVE ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

void numeric_from_scaled(int64_t number, unsigned scale, Buffer *out)
{
    uint16_t digits[8];
    int count = 0;
    unsigned rest = scale % GROUP;

    if (number == VALUE_DECIMAL_NAN) {
        put_header(out, 0, 0, NOT_A_NUMBER, 0);
        return;
    }

    uint64_t magnitude = (uint64_t)(number < 0 ? -number : number);
    if (rest) {
        digits[count++] =
            (uint16_t)(magnitude % (uint64_t)powers_of_ten[rest] * (uint64_t)powers_of_ten[GROUP - rest]);
        magnitude /= (uint64_t)powers_of_ten[rest];
    }
    for (; magnitude; magnitude /= BASE)
        digits[count++] = (uint16_t)(magnitude % BASE);
    /* The server strips leading and trailing zeros itself. */
    put_header(out, count, count - 1 - (int)((scale + GROUP - 1) / GROUP), number < 0 ? NEGATIVE : POSITIVE,
               scale);
    while (count)
        buffer_put_be16(out, digits[--count]);
}

static void put_group(Buffer *out, unsigned digit, unsigned from, unsigned to)
{
    for (unsigned place = from; place < to; place++)
        buffer_put_u8(out, (uint8_t)('0' + digit / powers_of_ten[GROUP - 1 - place] % 10));
}

bool numeric_to_text(Span binary, Buffer *out)
{
    Numeric numeric;

    if (!parse(binary, &numeric))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(specials); i++)
        if (numeric.sign == specials[i].sign) {
            buffer_put_string(out, specials[i].text);
            return true;
        }
    if (numeric.sign == NEGATIVE)
        buffer_put_u8(out, '-');

    int power = MAX(numeric.weight, 0);
    unsigned first = digit_of_power(&numeric, power);
    put_group(out, first, (unsigned)(first < 1000) + (first < 100) + (first < 10), GROUP);
    while (power > 0)
        put_group(out, digit_of_power(&numeric, --power), 0, GROUP);
    if (numeric.scale)
        buffer_put_u8(out, '.');
    for (unsigned done = 0; done < numeric.scale; done += GROUP)
        put_group(out, digit_of_power(&numeric, --power), 0, MIN(GROUP, numeric.scale - done));
    return true;
}

void numeric_from_text(Span text, Buffer *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(specials); i++)
        if (span_equal(text, span_of_string(specials[i].text))) {
            put_header(out, 0, 0, specials[i].sign, 0);
            return;
        }

    bool negative = text.size && text.data[0] == '-';
    const uint8_t *start = text.data + negative;
    int size = (int)text.size - negative;
    const uint8_t *point = memchr(start, '.', (size_t)size);
    int whole = point ? (int)(point - start) : size;
    int scale = point ? size - whole - 1 : 0;
    int whole_groups = (whole + GROUP - 1) / GROUP;
    int count = whole_groups + (scale + GROUP - 1) / GROUP;

    put_header(out, count, whole_groups - 1, negative ? NEGATIVE : POSITIVE, (unsigned)scale);
    for (int group = 0, place = whole - whole_groups * GROUP; group < count; group++) {
        unsigned digit = 0;
        for (int i = 0; i < GROUP; i++, place++)
            digit = digit * 10 +
                    (place >= 0 && place < whole + scale ? start[place + (place >= whole)] - '0' : 0);
        buffer_put_be16(out, (uint16_t)digit);
    }
}
