#include "base/report.h"

static const Reporter *current;

void report_set_reporter(const Reporter *reporter)
{
    current = reporter;
}

void report_message(ReportLevel level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (current)
        current->message(level, text);
}

void progress_begin(const char *activity, const char *unit, uint64_t total)
{
    if (current)
        current->progress_begin(activity, unit, total);
}

void progress_add(uint64_t amount)
{
    if (current)
        current->progress_add(amount);
}

void progress_end(void)
{
    if (current)
        current->progress_end();
}
