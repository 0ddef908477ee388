/* Feeds the server's stream of events to their reader, up to a position. */
#include "local-agent/mysql/events.h"
#include "local-agent/mysql/log.h"

typedef struct {
    Capture base;
    MysqlConnection *stream;
    ChangesLane *lane;
    Tracker tracker;
    Scope *scope;
    Transactions *transactions;
    EventReader *reader;
} MysqlCapture;

static bool read_changes(Capture *base, const char *until_text, unsigned wait_ms, bool *reached,
                         GError **error)
{
    MysqlCapture *capture = (MysqlCapture *)base;
    const Tracker *tracker = &capture->tracker;
    g_auto(LogPosition) until = {.at.file = UINT32_MAX, .at.offset = UINT64_MAX};
    gint64 deadline_ms = clock_ms() + wait_ms;

    if (until_text && !position_parse(until_text, tracker->mariadb, &until, error))
        return false;
    for (bool overdue = false;;) {
        Span event = {0};
        if (!transaction_is_open(capture->transactions)) {
            *reached = tracker->in_file && !tracker->replaying && !point_is_before(&tracker->read, &until.at);
            if (*reached || overdue || changes_lane_unpublished(capture->lane).large)
                return true;
        }
        if (!log_next_event(capture->stream, &event, error) ||
            !event_reader_feed(capture->reader, event, error))
            return false;
        overdue = !transaction_is_open(capture->transactions) && clock_ms() >= deadline_ms;
    }
}

static char *position_of(Capture *base)
{
    g_auto(LogPosition) position = transactions_position(((MysqlCapture *)base)->transactions);

    return position_to_text(&position);
}

static void close_capture(Capture *base)
{
    MysqlCapture *capture = (MysqlCapture *)base;

    mysql_disconnect(capture->stream);
    event_reader_free(capture->reader);
    transactions_free(capture->transactions);
    scope_free(capture->scope);
    tracker_clear(&capture->tracker);
    g_free(capture);
}

/* Not /tmp, which is often memory. */
static const char *spill_folder(void)
{
    const char *chosen = g_getenv("TMPDIR");

    return chosen && *chosen ? chosen : "/var/tmp";
}

Capture *mysql_capture(Source *base, const Catalog *catalog, const char *text, ChangesLane *lane,
                       GError **error)
{
    static const CaptureOps ops = {.read = read_changes, .position = position_of, .close = close_capture};
    MysqlSource *source = (MysqlSource *)base;
    g_auto(LogPosition) position = {0};
    g_auto(LogPoint) horizon = {0};
    bool by_gtid = false;

    if (!position_parse(text, source->main->mariadb, &position, error) ||
        !mysql_check_logging(source, error) || !log_locate(source, &position, &by_gtid, error) ||
        !log_read_end(source->main, &horizon, error) || !log_drop_unused_gtids(source->main, &horizon, error))
        return NULL;

    MysqlCapture *capture = g_new0(MysqlCapture, 1);
    capture->base.ops = &ops;
    capture->lane = lane;
    tracker_init(&capture->tracker, &position, &horizon, source->main->mariadb, by_gtid);
    capture->scope = scope_new(catalog, lane, mysql_find_detours, source->main);
    capture->transactions = transactions_new(lane, &capture->tracker, position.given, spill_folder());
    capture->reader = event_reader_new(&capture->tracker, capture->scope, capture->transactions);
    capture->stream = log_open_stream(source, &capture->tracker.read, error);
    if (capture->stream)
        return &capture->base;
    close_capture(&capture->base);
    return NULL;
}
