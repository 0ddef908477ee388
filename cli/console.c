#include "cli/console.h"

#include "base/cancel.h"
#include "base/report.h"
#include "base/words.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BAR_WIDTH = 20, REDRAW_MS = 200, PLAIN_LINE_MS = 30000 };

static struct {
    GMutex lock;
    GCond stop_asked;
    GThread *ticker;
    bool stopping;
    bool quiet;
    bool terminal;
    bool bar_shown;
    char *activity; /* NULL between activities */
    char *unit;
    uint64_t total;
    _Atomic uint64_t done;
    gint64 began_ms;
    gint64 printed_ms;
} console;

char *console_safe_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *safe = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(safe, g_unichar_iscntrl(character) && character != '\n' ? ' ' : character);
    }
    return g_string_free(safe, false);
}

static void erase_bar(void)
{
    if (console.bar_shown)
        fputs("\r\033[K", stderr);
    console.bar_shown = false;
}

static void print_line(const char *prefix, const char *text)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&console.lock);
    g_autofree char *safe = console_safe_text(text);

    erase_bar();
    fprintf(stderr, "dbferry: %s%s\n", prefix, safe);
}

static void on_message(ReportLevel level, const char *text)
{
    if (level == REPORT_WARNING || !console.quiet)
        print_line(level == REPORT_WARNING ? "warning: " : "", text);
}

static Words amount_words(uint64_t amount)
{
    Words words = words_bytes(amount);

    if (strcmp(console.unit, "bytes") != 0)
        g_snprintf(words.text, sizeof words.text, "%" G_GUINT64_FORMAT " %s", amount, console.unit);
    return words;
}

static void show_progress(void)
{
    double seconds = (double)(clock_ms() - console.began_ms) / 1000;
    uint64_t done = console.done;
    double share = console.total ? MIN((double)done / (double)console.total, 0.99) : 0;
    g_autoptr(GString) line = g_string_new(console.activity);

    if (console.total && console.terminal) {
        g_string_append(line, " [");
        for (int i = 0; i < BAR_WIDTH; i++)
            g_string_append_c(line, i < share * BAR_WIDTH ? '#' : '-');
        g_string_append_c(line, ']');
    }
    if (console.total)
        g_string_append_printf(line, " %.0f%%,", share * 100);
    g_string_append_printf(line, " %s, %s/s", amount_words(done).text,
                           amount_words((uint64_t)((double)done / seconds)).text);
    if (share > 0)
        g_string_append_printf(line, ", %s left", words_duration(seconds / share - seconds).text);
    /* Wrapping is off while the bar is drawn, so that a narrow terminal cuts it. */
    fprintf(stderr, console.terminal ? "\r\033[?7l%s\033[K\033[?7h" : "dbferry: %s\n", line->str);
    console.bar_shown = console.terminal;
    console.printed_ms = clock_ms();
}

static void *tick(void *data G_GNUC_UNUSED)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&console.lock);

    while (!console.stopping) {
        if (console.activity &&
            clock_ms() - console.printed_ms >= (console.terminal ? REDRAW_MS / 2 : PLAIN_LINE_MS))
            show_progress();
        g_cond_wait_until(&console.stop_asked, &console.lock, (clock_ms() + REDRAW_MS) * 1000);
    }
    return NULL;
}

static void on_progress_end(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&console.lock);

    erase_bar();
    g_clear_pointer(&console.activity, g_free);
    g_clear_pointer(&console.unit, g_free);
}

static void on_progress_begin(const char *activity, const char *unit, uint64_t total)
{
    on_progress_end();

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&console.lock);
    console.activity = g_strdup(activity);
    console.unit = g_strdup(unit);
    console.total = total;
    console.done = 0;
    console.began_ms = console.printed_ms = clock_ms();
}

static void on_progress_add(uint64_t amount)
{
    console.done += amount;
}

void console_start(bool quiet)
{
    static const Reporter reporter = {on_message, on_progress_begin, on_progress_add, on_progress_end};

    console.quiet = quiet;
    console.terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    report_set_reporter(&reporter);
    if (!quiet)
        console.ticker = g_thread_new("console", tick, NULL);
}

void console_stop(void)
{
    on_progress_end();
    g_mutex_lock(&console.lock);
    console.stopping = true;
    g_cond_signal(&console.stop_asked);
    g_mutex_unlock(&console.lock);
    if (console.ticker)
        g_thread_join(g_steal_pointer(&console.ticker));
}

void console_print_error(const GError *error)
{
    g_autofree char *cause = error_cause(error);

    print_line("error: ", cause);
    if (error_hint(error))
        print_line("hint: ", error_hint(error));
}
