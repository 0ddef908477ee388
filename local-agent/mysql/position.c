#include "local-agent/mysql/position.h"

#include <inttypes.h>

LogPoint point_copy(const LogPoint *point)
{
    LogPoint copy = *point;

    copy.gtids = gtids_copy(point->gtids);
    return copy;
}

void point_clear(LogPoint *point)
{
    gtids_free(point->gtids);
    *point = (LogPoint){0};
}

void position_clear(LogPosition *position)
{
    point_clear(&position->at);
    point_clear(&position->undecided);
}

uint32_t log_file_number(Span name)
{
    const uint8_t *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
    uint64_t number = 0;

    if (!dot)
        return 0;

    g_autofree char *digits = g_strndup((const char *)dot + 1, name.size - (size_t)(dot + 1 - name.data));
    return g_ascii_string_to_unsigned(digits, 10, 1, UINT32_MAX, &number, NULL) ? (uint32_t)number : 0;
}

static void append_point(GString *text, const LogPoint *point)
{
    g_autofree char *gtids = point->gtids ? gtids_to_text(point->gtids) : NULL;

    g_string_append_printf(text, "%06u:%" PRIu64 "@%u-%u", point->file, point->offset, point->server_id,
                           point->created);
    if (gtids)
        g_string_append_printf(text, "/%s", gtids);
}

char *position_to_text(const LogPosition *position)
{
    GString *text = g_string_new("");

    append_point(text, &position->at);
    if (position->has_undecided)
        append_point(g_string_append(text, ";xa="), &position->undecided);
    if (position->given)
        g_string_append(text, ";given");
    return g_string_free(text, FALSE);
}

static bool parse_point(const char *text, bool mariadb, LogPoint *point)
{
    g_auto(GStrv) halves = g_strsplit(text, "/", 2);
    g_auto(GStrv) parts = g_strsplit_set(halves[0] ? halves[0] : "", ":@-", 0);
    uint64_t numbers[4];

    if (g_strv_length(parts) != G_N_ELEMENTS(numbers))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (!g_ascii_string_to_unsigned(parts[i], 10, 0, i == 1 ? INT64_MAX : UINT32_MAX, &numbers[i], NULL))
            return false;
    *point = (LogPoint){(uint32_t)numbers[0], numbers[1], (uint32_t)numbers[2], (uint32_t)numbers[3],
                        halves[1] ? gtids_parse(halves[1], mariadb) : NULL};
    return point->gtids || (point->file && !halves[1]);
}

bool position_parse(const char *text, bool mariadb, LogPosition *position, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ";", 0);
    char **next = parts;

    *position = (LogPosition){0};

    bool valid = *next && parse_point(*next++, mariadb, &position->at);
    position->has_undecided = valid && *next && g_str_has_prefix(*next, "xa=");
    if (position->has_undecided)
        valid = parse_point(*next++ + strlen("xa="), mariadb, &position->undecided);
    position->given = valid && *next && g_str_equal(*next, "given");
    if (valid && !next[position->given])
        return true;
    error_set(error, ERROR_FAILED, "\"%s\" is no position in the binary log of a %s server", text,
              mariadb ? "MariaDB" : "MySQL");
    return fail_hint(error, "Check that --source names the server that this migration began on.");
}
