#include "local-agent/mysql/temporal.h"

#include "format/value_text.h"

enum { MAX_SCALE = 6, MILLION = 1000000, FRACTION_BITS = 24 };

static unsigned fraction_bytes(const WireColumn *column)
{
    return (column->scale + 1) / 2;
}

unsigned temporal_size(const WireColumn *column)
{
    static const unsigned old_time[MAX_SCALE + 1] = {3, 4, 4, 5, 5, 5, 6};
    static const unsigned old_datetime[MAX_SCALE + 1] = {8, 6, 6, 7, 7, 7, 8};

    if (column->scale > MAX_SCALE)
        return 0;
    switch (column->type) {
    case WIRE_DATE:
    case WIRE_TIME:
        return 3 + fraction_bytes(column);
    case WIRE_TIMESTAMP:
    case WIRE_OLD_TIMESTAMP:
        return 4 + fraction_bytes(column);
    case WIRE_DATETIME:
        return 5 + fraction_bytes(column);
    case WIRE_OLD_TIME:
        return old_time[column->scale];
    case WIRE_OLD_DATETIME:
        return old_datetime[column->scale];
    default:
        return 0;
    }
}

static uint64_t magnitude_of(int64_t number)
{
    return number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
}

/* Takes the lowest digit of a number in mixed bases. */
static unsigned take_digit(uint64_t *number, uint64_t base)
{
    unsigned digit = (unsigned)(*number % base);

    *number /= base;
    return digit;
}

/* Seconds, minutes, hours, days and months, with the years on top. */
static Moment split(uint64_t number, const unsigned bases[5])
{
    Moment moment = {0};

    moment.second = take_digit(&number, bases[0]);
    moment.minute = take_digit(&number, bases[1]);
    moment.hour = take_digit(&number, bases[2]);
    moment.day = take_digit(&number, bases[3]);
    moment.month = take_digit(&number, bases[4]);
    moment.year = (unsigned)MIN(number, UINT_MAX);
    return moment;
}

Moment moment_unpack(int64_t packed, bool has_date)
{
    uint64_t rest = magnitude_of(packed);
    unsigned microsecond = take_digit(&rest, 1 << FRACTION_BITS);
    Moment moment = split(rest, (const unsigned[]){64, 64, has_date ? 32 : 1024, 32, 13});

    moment.negative = packed < 0;
    moment.microsecond = microsecond;
    return moment;
}

static int64_t time_of(Moment moment)
{
    int64_t seconds = ((int64_t)moment.hour * 60 + moment.minute) * 60 + moment.second;

    return (seconds * MILLION + moment.microsecond) * (moment.negative ? -1 : 1);
}

static bool day_of(Moment moment, int64_t *day)
{
    bool valid = moment.year <= 9999 && moment.month <= 12 && moment.day <= 31 && !moment.negative;

    *day = valid ? days_from_any_date((int)moment.year, (int)moment.month, (int)moment.day) : 0;
    return valid;
}

static bool timestamp_of(Moment moment, int64_t *number)
{
    bool valid = day_of(moment, number);

    *number = *number * MICROSECONDS_PER_DAY + time_of(moment);
    return valid;
}

static bool instant_of(uint64_t seconds, uint64_t microseconds, int64_t *number)
{
    if (seconds == 0 && microseconds == 0)
        return timestamp_of((Moment){0}, number);
    *number = ((int64_t)seconds - EPOCH_UNIX_SECONDS) * MILLION + (int64_t)microseconds;
    return microseconds < MILLION;
}

/* One big-endian number, offset so that it sorts. Each byte of its fraction holds two digits. */
static Moment read_sortable(const WireColumn *column, Cursor *value)
{
    unsigned fraction = fraction_bytes(column);
    int64_t number =
        (int64_t)(cursor_big(value, column->size) - (UINT64_C(1) << 63 >> (64 - 8 * MAX(column->size, 1))));
    uint64_t whole = magnitude_of(number);
    unsigned part = take_digit(&whole, 1U << (8 * fraction));
    Moment moment = moment_unpack((int64_t)(whole << FRACTION_BITS), column->type == WIRE_DATETIME);

    moment.negative = number < 0;
    moment.microsecond = part * (unsigned)powers_of_ten[MAX_SCALE - 2 * fraction];
    return moment;
}

/* The digits of the value, as a number. */
static bool read_old(const WireColumn *column, Cursor *value, int64_t *number)
{
    if (column->type == WIRE_OLD_TIMESTAMP)
        return instant_of(cursor_little(value, 4), 0, number);

    int64_t digits = cursor_little_signed(value, column->size);
    bool has_date = column->type == WIRE_OLD_DATETIME;
    Moment moment =
        split(magnitude_of(digits), (const unsigned[]){100, 100, has_date ? 100 : 1000, 100, 100});

    moment.negative = digits < 0;
    *number = time_of(moment);
    return !has_date || timestamp_of(moment, number);
}

/* A count of the column's smallest unit. */
static bool read_old_with_fraction(const WireColumn *column, Cursor *value, int64_t *number)
{
    enum { TIME_OFFSET_SECONDS = 839 * 3600 };
    uint64_t unit = (uint64_t)powers_of_ten[MAX_SCALE - column->scale];
    uint64_t seconds = column->type == WIRE_OLD_TIMESTAMP ? cursor_big(value, 4) : 0;
    uint64_t microseconds = cursor_big(value, value->left) * unit;

    if (column->type == WIRE_OLD_TIMESTAMP)
        return instant_of(seconds, microseconds, number);
    if (column->type == WIRE_OLD_TIME) {
        *number = (int64_t)microseconds - (int64_t)TIME_OFFSET_SECONDS * MILLION;
        return true;
    }

    Moment moment = split(microseconds / MILLION, (const unsigned[]){60, 60, 24, 32, 13});
    moment.microsecond = (unsigned)(microseconds % MILLION);
    return timestamp_of(moment, number);
}

bool temporal_read(const WireColumn *column, Span value, int64_t *number)
{
    Cursor cursor = cursor_over(value);

    switch (column->type) {
    case WIRE_DATE:
        return day_of(split(cursor_little(&cursor, 3), (const unsigned[]){1, 1, 1, 32, 16}), number);
    case WIRE_TIME:
        *number = time_of(read_sortable(column, &cursor));
        return true;
    case WIRE_DATETIME:
        return timestamp_of(read_sortable(column, &cursor), number);
    case WIRE_TIMESTAMP: {
        uint64_t seconds = cursor_big(&cursor, 4);
        uint64_t unit = (uint64_t)powers_of_ten[MAX_SCALE - 2 * fraction_bytes(column)];

        return instant_of(seconds, cursor_big(&cursor, cursor.left) * unit, number);
    }
    default:
        return (column->scale ? read_old_with_fraction : read_old)(column, &cursor, number);
    }
}
