#include "base/words.h"

enum { MAX_LISTED = 10 };

Words words_bytes(uint64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB", "PB", "EB"};
    double amount = (double)bytes / 1000;
    size_t unit = 0;
    Words words;

    if (bytes < 1000)
        return words_count(bytes, "byte");
    for (; amount >= 1000; unit++)
        amount /= 1000;
    g_snprintf(words.text, sizeof words.text, "%.1f %s", amount, units[unit]);
    return words;
}

Words words_count(uint64_t count, const char *noun)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    Words words;

    g_string_printf(digits, "%" G_GUINT64_FORMAT, count);
    for (gssize at = (gssize)digits->len - 3; at > 0; at -= 3)
        g_string_insert_c(digits, at, ',');
    g_snprintf(words.text, sizeof words.text, "%s %s%s", digits->str, noun, count == 1 ? "" : "s");
    return words;
}

Words words_duration(double seconds)
{
    Words words;

    if (seconds < 100)
        g_snprintf(words.text, sizeof words.text, "%.*f s", seconds < 10, seconds);
    else if (seconds < 100 * 60)
        g_snprintf(words.text, sizeof words.text, "%.0f min", seconds / 60);
    else if (seconds < 48 * 3600)
        g_snprintf(words.text, sizeof words.text, "%.1f h", seconds / 3600);
    else
        g_snprintf(words.text, sizeof words.text, "%.1f days", seconds / (24 * 3600));
    return words;
}

char *words_list(const GPtrArray *strings)
{
    GString *list = g_string_new(NULL);

    for (guint i = 0; i < MIN(strings->len, MAX_LISTED); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)strings->pdata[i]);
    if (strings->len > MAX_LISTED)
        g_string_append_printf(list, " and %u more", strings->len - MAX_LISTED);
    return g_string_free(list, false);
}
