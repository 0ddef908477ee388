#include "local-agent/mysql/gtids.h"

#include "local-agent/mysql/wire.h"

#include <inttypes.h>

typedef struct {
    Gtid first;
    uint64_t last; /* MariaDB: the same as the first */
} Range;

struct GtidSet {
    bool mariadb;
    GArray *ranges; /* sorted by origin and number; they neither overlap nor touch */
};

static Range *range_at(const GtidSet *set, size_t index)
{
    return &g_array_index(set->ranges, Range, index);
}

static int compare_origins(const Gtid *a, const Gtid *b)
{
    int order = memcmp(a->uuid, b->uuid, sizeof a->uuid);

    order = order ? order : strcmp(a->tag, b->tag);
    return order ? order : (a->domain > b->domain) - (a->domain < b->domain);
}

static bool gtid_equal(const Gtid *a, const Gtid *b)
{
    return compare_origins(a, b) == 0 && a->server == b->server && a->number == b->number;
}

/* The first range that does not end before `number` of that origin. */
static guint seek(const GtidSet *set, const Gtid *origin, uint64_t number)
{
    guint low = 0, high = set->ranges->len;

    while (low < high) {
        guint middle = (low + high) / 2;
        int order = compare_origins(&range_at(set, middle)->first, origin);

        if (order < 0 || (order == 0 && range_at(set, middle)->last < number))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Range *range_of_origin(const GtidSet *set, guint index, const Gtid *origin)
{
    bool found = index < set->ranges->len && compare_origins(&range_at(set, index)->first, origin) == 0;

    return found ? range_at(set, index) : NULL;
}

static void add_range(GtidSet *set, Range added)
{
    guint index = seek(set, &added.first, set->mariadb || !added.first.number ? 0 : added.first.number - 1);

    for (Range *old; (old = range_of_origin(set, index, &added.first));) {
        if (!set->mariadb) {
            if (old->first.number > added.last && old->first.number - added.last > 1)
                break;
            added.first.number = MIN(added.first.number, old->first.number);
            added.last = MAX(added.last, old->last);
        }
        g_array_remove_index(set->ranges, index);
    }
    g_array_insert_val(set->ranges, index, added);
}

void gtids_add(GtidSet *set, const Gtid *gtid)
{
    add_range(set, (Range){*gtid, gtid->number});
}

void gtids_add_all(GtidSet *set, const GtidSet *more)
{
    for (guint i = 0; i < more->ranges->len; i++)
        add_range(set, *range_at(more, i));
}

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    return g_ascii_string_to_unsigned(text, 10, least, most, number, NULL);
}

/* domain-server-number */
static bool parse_mariadb(const char *text, Gtid *gtid)
{
    g_auto(GStrv) parts = g_strsplit(text, "-", 0);
    uint64_t domain = 0, server = 0, number = 0;
    bool valid = g_strv_length(parts) == 3 && parse_number(parts[0], 0, UINT32_MAX, &domain) &&
                 parse_number(parts[1], 0, UINT32_MAX, &server) &&
                 parse_number(parts[2], 0, UINT64_MAX, &number);

    *gtid = (Gtid){.domain = (uint32_t)domain, .server = (uint32_t)server, .number = number};
    return valid;
}

static bool set_tag(Gtid *gtid, Span tag)
{
    if (tag.size >= sizeof gtid->tag || (tag.size && g_ascii_isdigit(tag.data[0])))
        return false;
    memset(gtid->tag, 0, sizeof gtid->tag);
    for (size_t i = 0; i < tag.size; i++) {
        if (!g_ascii_isalnum(tag.data[i]) && tag.data[i] != '_')
            return false;
        gtid->tag[i] = g_ascii_tolower((char)tag.data[i]);
    }
    return true;
}

/* uuid:1-5:7:tag:1-2 */
static bool parse_mysql(const char *text, GtidSet *set)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 0);
    Range range = {0};

    if (g_strv_length(parts) < 2 || !g_uuid_string_is_valid(parts[0]))
        return false;

    g_autoptr(GString) hex = g_string_new(parts[0]);
    g_string_replace(hex, "-", "", 0);
    hex_decode(span_of_string(hex->str), range.first.uuid);
    for (char **part = parts + 1; *part; part++) {
        if (!g_ascii_isdigit(**part)) {
            if (!**part || !part[1] || !set_tag(&range.first, span_of_string(*part)))
                return false;
            continue;
        }

        g_auto(GStrv) ends = g_strsplit(*part, "-", 2);
        if (!parse_number(ends[0], 1, INT64_MAX, &range.first.number) ||
            !parse_number(ends[1] ? ends[1] : ends[0], range.first.number, INT64_MAX, &range.last))
            return false;
        add_range(set, range);
    }
    return true;
}

GtidSet *gtids_parse(const char *text, bool mariadb)
{
    g_autoptr(GtidSet) set = g_new(GtidSet, 1);
    g_auto(GStrv) items = g_strsplit(text, ",", 0);

    *set = (GtidSet){mariadb, g_array_new(FALSE, FALSE, sizeof(Range))};
    for (char **item = items; *item; item++) {
        Gtid gtid;

        g_strstrip(*item);
        if (!(mariadb ? parse_mariadb(*item, &gtid) : parse_mysql(*item, set)))
            return NULL;
        if (mariadb)
            gtids_add(set, &gtid);
    }
    return g_steal_pointer(&set);
}

GtidSet *gtids_copy(const GtidSet *set)
{
    GtidSet *copy = set ? gtids_parse("", set->mariadb) : NULL;

    if (copy)
        g_array_append_vals(copy->ranges, set->ranges->data, set->ranges->len);
    return copy;
}

void gtids_free(GtidSet *set)
{
    if (set)
        g_array_unref(set->ranges);
    g_free(set);
}

static void append_origin(GString *text, const Gtid *origin)
{
    for (size_t i = 0; i < sizeof origin->uuid; i++)
        g_string_append_printf(text, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                               origin->uuid[i]);
    if (*origin->tag)
        g_string_append_printf(text, ":%s", origin->tag);
}

char *gtids_to_text(const GtidSet *set)
{
    GString *text = g_string_new("");

    for (guint i = 0; i < set->ranges->len; i++) {
        const Gtid *first = &range_at(set, i)->first;
        bool new_origin = i == 0 || !range_of_origin(set, i - 1, first);

        if (i && new_origin)
            g_string_append_c(text, ',');
        if (set->mariadb) {
            g_string_append_printf(text, "%u-%u-%" PRIu64, first->domain, first->server, first->number);
            continue;
        }
        if (new_origin)
            append_origin(text, first);
        g_string_append_printf(text, ":%" PRIu64 "-%" PRIu64, first->number, range_at(set, i)->last);
    }
    return g_string_free(text, FALSE);
}

bool gtids_are_empty(const GtidSet *set)
{
    return set->ranges->len == 0;
}

bool gtids_equal(const GtidSet *a, const GtidSet *b)
{
    g_autofree char *one = gtids_to_text(a), *other = gtids_to_text(b);

    return g_str_equal(one, other);
}

bool gtids_cover(const GtidSet *done, const GtidSet *read, const Gtid *gtid)
{
    const Range *found = range_of_origin(done, seek(done, gtid, done->mariadb ? 0 : gtid->number), gtid);

    if (!found || !done->mariadb)
        return found && found->first.number <= gtid->number;

    /* Without gtid_strict_mode the numbers of a domain need not rise, so only its order counts. */
    const Range *reached = range_of_origin(read, seek(read, gtid, 0), gtid);
    return !reached || !gtid_equal(&reached->first, &found->first);
}

bool gtids_within_state(const GtidSet *set, const char *state)
{
    g_auto(GStrv) items = g_strsplit(state, ",", 0);

    for (guint i = 0; i < set->ranges->len; i++) {
        const Gtid *wanted = &range_at(set, i)->first;
        bool found = false;
        Gtid held;

        for (char **item = items; *item && !found; item++)
            found = parse_mariadb(*item, &held) && held.domain == wanted->domain &&
                    held.server == wanted->server && held.number >= wanted->number;
        if (!found)
            return false;
    }
    return true;
}

void gtids_encode(const GtidSet *set, Buffer *out)
{
    uint64_t origins = 0;
    bool tagged = false;

    for (guint i = 0; i < set->ranges->len; i++) {
        origins += i == 0 || !range_of_origin(set, i - 1, &range_at(set, i)->first);
        tagged |= *range_at(set, i)->first.tag != 0;
    }
    /* The form with tags has a 1 on either side of the count. */
    buffer_put_little(out, tagged ? UINT64_C(1) << 56 | origins << 8 | 1 : origins, 8);
    for (guint i = 0; i < set->ranges->len;) {
        const Gtid *origin = &range_at(set, i)->first;
        guint end = i;

        while (range_of_origin(set, end, origin))
            end++;
        buffer_put(out, origin->uuid, sizeof origin->uuid);
        if (tagged) {
            buffer_put_u8(out, (uint8_t)(strlen(origin->tag) << 1));
            buffer_put_string(out, origin->tag);
        }
        buffer_put_little(out, end - i, 8);
        for (; i < end; i++) {
            buffer_put_little(out, range_at(set, i)->first.number, 8);
            buffer_put_little(out, range_at(set, i)->last + 1, 8);
        }
    }
}

/* The integer of MySQL's serialization library: each low 1 bit of the first byte stands for another byte. */
static uint64_t cursor_serialized(Cursor *cursor)
{
    unsigned first = cursor_u8(cursor), more = (unsigned)__builtin_ctz(~first);
    uint64_t rest = cursor_little(cursor, more);

    return more == 8 ? rest : first >> (more + 1) | rest << (7 - more);
}

bool gtid_from_tagged_event(Span body, Gtid *gtid)
{
    enum { FIELD_FLAGS, FIELD_UUID, FIELD_NUMBER, FIELD_TAG };
    Cursor cursor = cursor_over(body);

    *gtid = (Gtid){0};
    /* The format's version, the size, and the last field that a reader must know. */
    for (int i = 0; i < 3; i++)
        cursor_serialized(&cursor);
    for (uint64_t field = FIELD_FLAGS; field <= FIELD_TAG; field++) {
        if (cursor_serialized(&cursor) != field)
            return false;
        if (field == FIELD_UUID) {
            for (size_t i = 0; i < sizeof gtid->uuid; i++)
                gtid->uuid[i] = (uint8_t)cursor_serialized(&cursor);
            continue;
        }

        uint64_t value = cursor_serialized(&cursor);
        if (field == FIELD_NUMBER)
            gtid->number = value >> 1; /* the low bit is the sign */
        if (field == FIELD_TAG && !set_tag(gtid, cursor_take(&cursor, value)))
            return false;
    }
    return !cursor.failed;
}
