#include "base/error.h"

#include <string.h>

/* A GError has one string, so the hint follows the cause behind a separator that no message holds. */
#define HINT_SEPARATOR '\x1e'

G_DEFINE_QUARK(dbferry, ferry_error)

void error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(FERRY_ERROR, (int)code, format, arguments));
    va_end(arguments);
}

void error_add_hint(GError **error, const char *format, ...)
{
    if (!error || !*error || error_hint(*error))
        return;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *hint = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *cause = (*error)->message;
    (*error)->message = g_strdup_printf("%s%c%s", cause, HINT_SEPARATOR, hint);
}

char *error_cause(const GError *error)
{
    return g_strndup(error->message, (size_t)(strchrnul(error->message, HINT_SEPARATOR) - error->message));
}

const char *error_hint(const GError *error)
{
    const char *separator = strchr(error->message, HINT_SEPARATOR);

    return separator ? separator + 1 : NULL;
}
