/* Decodes the events of a binary log into the changes lane. It touches no server. */
#pragma once

#include "local-agent/mysql/scope.h"
#include "local-agent/mysql/transactions.h"

enum { EVENT_HEADER_BYTES = 19, EVENT_FORMAT_DESCRIPTION = 15 };

typedef struct {
    uint32_t time;
    uint8_t type;
    uint32_t server_id;
    uint32_t size;
    uint32_t end; /* the offset of the next event */
    uint16_t flags;
    Span body;
} Event;

/* False if it is not one whole event. The body still has its checksum. */
bool event_parse(Span bytes, Event *event);

typedef struct EventReader EventReader;

/* Borrows everything. */
EventReader *event_reader_new(Tracker *tracker, Scope *scope, Transactions *transactions);
void event_reader_free(EventReader *reader);
/* After a failure the reader is good only for freeing. */
bool event_reader_feed(EventReader *reader, Span bytes, GError **error);
