/* Follows the reader through the files of the binary log, and knows which transactions an earlier run has
 * already given. */
#pragma once

#include "local-agent/mysql/position.h"

typedef struct {
    LogPoint read;    /* before the transaction that is being read */
    LogPoint done;    /* while `replaying`: what the earlier run had given */
    LogPoint horizon; /* the end of the log when reading began; cleared once it is passed */
    uint64_t event_end;
    uint32_t next_file;
    bool mariadb;
    bool in_file;
    bool replaying;
    bool switching;     /* to another server's log, where only GTIDs count until the horizon */
    bool gtids_partial; /* read.gtids lacks what lies before the start, until the horizon supplies that */
} Tracker;

/* Reading starts at tracker->read. */
void tracker_init(Tracker *tracker, const LogPosition *position, const LogPoint *horizon, bool mariadb,
                  bool switching);
void tracker_clear(Tracker *tracker);

/* At a format description, after a rotation has set next_file. */
bool tracker_enter_file(Tracker *tracker, uint32_t server_id, uint32_t created, GError **error);
/* After each event, with the end that its header gives. */
bool tracker_pass_event(Tracker *tracker, uint32_t end, bool between_transactions, GError **error);
/* `gtid` is NULL for a transaction without one. */
bool tracker_was_given(const Tracker *tracker, const Gtid *gtid);
void tracker_pass_transaction(Tracker *tracker, const Gtid *gtid);

/* The point before the transaction that is being read. The caller clears it. */
LogPoint tracker_point(const Tracker *tracker);
